# Each role, with the variables that it needs on a host that has only Debian's packages.
debops.debops.redis_server: {}
debops.debops.memcached: {}
debops.debops.mosquitto: {}
debops.debops.rsyslog: {}
debops.debops.monit: {monit__domain: example.test, monit__fqdn: host.example.test}
debops.debops.fail2ban: {}
debops.debops.unattended_upgrades: {}
debops.debops.logrotate: {}
debops.debops.atd: {}
community.zabbix.zabbix_agent:
  zabbix_manage_repo: false
  zabbix_agent_version: "6.0"
  zabbix_agent_server: 127.0.0.1
  zabbix_agent_install_agent_only: true
  zabbix_agent_package: zabbix-agent
