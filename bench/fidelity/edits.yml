# Each series starts from converged hosts, and each edit builds on those before it. One that `fails` is reverted.
# The first of `roles` is applied. Every word that holds "planted", and each of `weak`, must stay out of the records.
memcached:
  roles: [debops.debops.memcached]
  start: {}
  edits:
    - {name: More connections, vars: {memcached__connections: 4096}}
    - {name: A variable that nothing reads, vars: {memcached_connections: 1}}
    - name: Another port in the template
      replace: [[roles/memcached/templates/etc/memcached.conf.j2, -p 11211, -p 11212]]
    - {name: A package that is there and one that is not, vars: {memcached__packages: [tar, ed]}}
    - name: A tighter mode
      replace: [[roles/memcached/tasks/main.yml, "'/etc/memcached.conf'\n    mode: '0644'", "'/etc/memcached.conf'\n    mode: '0640'"]]
    - name: A misspelt variable in the template
      fails: true
      replace: [[roles/memcached/templates/etc/memcached.conf.j2, "{{ memcached__bind }}", "{{ memcached__bnid }}"]]
redis:
  roles: [debops.debops.redis_server]
  start: {}
  edits:
    - {name: Another address, vars: {redis_server__bind: [127.0.0.1]}}
    - {name: Less memory, vars: {redis_server__maxmemory_multiplier: "0.25"}}
    - {name: A further option, vars: {redis_server__base_options: [{name: tcp-backlog, value: "256"}]}}
    - name: A comment in a copied script
      append: {roles/redis_server/files/usr/local/bin/redis-password: "# Ask the platform team.\n"}
fail2ban:
  roles: [debops.debops.fail2ban]
  start: {}
  edits:
    - {name: More tries, vars: {fail2ban_maxretry: 5}}
    - name: A new filter and its jail
      vars:
        fail2ban_filters: [{name: shop, failregex: "^bad login from <HOST>$"}]
        fail2ban_jails: [{name: sshd, enabled: "true"}, {name: shop, enabled: "false", filter: shop, logpath: /var/log/shop.log}]
    - name: The jail is removed
      vars: {fail2ban_jails: [{name: sshd, enabled: "true"}, {name: shop, state: absent, delete: true}]}
    - name: The host joins a group with variables
      write: {hosts: "[edge]\none {one}\n", group_vars/edge.yml: "fail2ban_group_ignoreip: [192.0.2.0/24]\n"}
    - name: A template that is not there
      fails: true
      replace: [[roles/fail2ban/tasks/main.yml, fail2ban.local.j2, fail2ban.locale.j2]]
monit:
  roles: [debops.debops.monit]
  start:
    vars: {monit__domain: example.test, monit__fqdn: host.example.test, monit__alerts_to: ["{{ vault_alerts }}"]}
    vault: {vault_alerts: planted_pager@example.test}
  edits:
    - {name: Checks come more often, vars: {monit__check_interval: 60}}
    - {name: Another port beside a generated password, vars: {monit__httpd_port: 2813}}
    - {name: A new check, vars: {monit__config: [{name: disk, content: "check filesystem root with path /\n"}]}}
    - {name: A value in the vault, vault: {vault_alerts: planted_oncall@example.test}}
rsyslog:
  roles: [debops.debops.rsyslog]
  start: {}
  edits:
    - {name: Another group for the logs, vars: {rsyslog__file_group: root}}
    - name: A new rule
      vars: {rsyslog__rules: [{name: 40shop.conf, state: present, raw: "local3.* /var/log/shop.log\n"}]}
    - {name: The rule is dropped from the list, vars: {rsyslog__rules: []}}
logrotate:
  roles: [debops.debops.logrotate]
  start: {}
  edits:
    - {name: Logs are kept longer, vars: {logrotate__default_rotation: 8}}
    - {name: A new log, vars: {logrotate__config: [{filename: shop, logs: /var/log/shop.log, options: "daily\n"}]}}
    - {name: The log is removed, vars: {logrotate__config: [{filename: shop, state: absent}]}}
    - {name: A task is turned on, vars: {logrotate__cron_period: hourly}}
upgrades:
  roles: [debops.debops.unattended_upgrades, debops.debops.memcached]
  start: {}
  edits:
    - {name: Reboots are allowed, vars: {unattended_upgrades__auto_reboot: true}}
    - name: A variable in the inventory
      replace: [[hosts, "one ", "one unattended_upgrades__periodic_autoclean=30 "]]
    - {name: A new role, replace: [[site.yml, "  - unattended_upgrades\n", "  - unattended_upgrades\n  - memcached\n"]]}
atd:
  roles: [debops.debops.atd]
  start: {}
  edits:
    - {name: Another user may use it, vars: {atd_allow: [app]}}
    - {name: A fixed interval, vars: {atd_batch_interval: 45}}
    - name: A further handler
      replace: [[roles/atd/tasks/main.yml, "notify: [ 'Restart atd' ]", "notify: [ 'Restart atd', 'Note it' ]"]]
      write: {roles/atd/handlers/main.yml: "- name: Note it\n  ansible.builtin.shell: date >/var/tmp/noted\n"}
      vars: {atd_batch_interval: 50}
mosquitto:
  roles: [debops.debops.mosquitto]
  start:
    vars: {mosquitto__auth_users: [{name: sensor, password: "{{ vault_sensor }}"}]}
    vault: {vault_sensor: planted_sensor_pw}
  edits:
    - {name: A further option, vars: {mosquitto__options: {max_queued_messages: "500"}}}
    - {name: A new listener, vars: {mosquitto__listeners: {local: {listener: 1884 127.0.0.1}}}}
    - name: A new user with a new secret
      vars: {mosquitto__auth_users: [{name: sensor, password: "{{ vault_sensor }}"}, {name: hub, password: "{{ vault_hub }}"}]}
      vault: {vault_hub: planted_hub_pw}
zabbix:
  roles: [community.zabbix.zabbix_agent]
  start:
    vars:
      zabbix_manage_repo: false
      zabbix_agent_version: "6.0"
      zabbix_agent_server: 127.0.0.1
      zabbix_agent_install_agent_only: true
      zabbix_agent_package: zabbix-agent
  edits:
    - {name: A longer time-out, vars: {zabbix_agent_timeout: 10}}
    - {name: Another server, vars: {zabbix_agent_server: 192.0.2.7}}
    - name: The service no longer starts at boot
      vars: {zabbix_agent_service_enabled: false, zabbix_agent_service_state: stopped}
accounts:
  hosts: [one, two]
  weak: [hunter2, swordfish, "48151623"]
  start:
    vars:
      admins: [ada, grace]
      backup_hour: 2
      key_of: {ada: AAAAC3NzaC1lZDI1NTE5AAAAIAda, grace: AAAAC3NzaC1lZDI1NTE5AAAAIGrace, lin: AAAAC3NzaC1lZDI1NTE5AAAAILin}
    vault: {vault_db: {password: hunter2, replicas: [planted_one, planted_two]}, vault_pin: 48151623, vault_tls: false}
    write:
      site.yml: "- {hosts: all, become: true, roles: [shop]}\n"
      roles/shop/templates/shop.conf.j2: |
        workers = 4
        host = {{ inventory_hostname }}
        password = {{ vault_db.password }}
        {% for replica in vault_db.replicas %}
        replica = {{ replica | b64encode }}
        {% endfor %}
        tls = {{ 'on' if vault_tls else 'off' }}
      roles/shop/handlers/main.yml: |
        - {name: Reload the shop, shell: date >/var/tmp/reloaded}
      roles/shop/tasks/main.yml: |
        - {name: Install cron, apt: {name: cron}}
        - {name: Add the admins, user: {name: "{{ item }}", shell: /bin/sh}, loop: "{{ admins }}"}
        - name: Let them in
          ansible.posix.authorized_key: {user: "{{ item }}", key: "ssh-ed25519 {{ key_of[item] }} {{ item }}@laptop"}
          loop: "{{ admins }}"
        - name: Grant sudo
          copy: {content: "{{ item }} ALL=(ALL) ALL\n", dest: "/etc/sudoers.d/{{ item }}", mode: "0440"}
          loop: "{{ admins }}"
        - {name: Make its folders, file: {path: "{{ item }}", state: directory, mode: "0755"}, loop: [/etc/shop, /etc/ansible/facts.d]}
        - {name: Configure the shop, template: {src: shop.conf.j2, dest: /etc/shop/shop.conf, mode: "0644"}, notify: Reload the shop}
        - {name: Store the PIN, copy: {content: "{{ vault_pin }}", dest: /etc/shop/pin, mode: "0600"}, register: stored}
        - name: Make secrets that only the host has
          shell: |
            printf 'sword%s' fish >/etc/shop/token
            printf '{"motto": "plan%s", "sword%s": true}' ted_motto fish >/etc/ansible/facts.d/shop.fact
          args: {creates: /etc/shop/token}
        - {name: Read them, command: "cat /etc/shop/{{ item }}", loop: [token, pin], register: read, changed_when: false, check_mode: false}
        - {name: Fetch one, slurp: {src: /etc/shop/token}, register: fetched}
        - {name: Look at one, stat: {path: /etc/shop/pin}, register: seen}
        - name: Hand the token on
          copy: {content: "{{ fetched.content | b64decode }}", dest: /etc/shop/token.copy, mode: "0600"}
          when: read.results[0].stdout != 'none'
        - {name: Tune it, lineinfile: {path: /etc/shop/tuning, regexp: ^queue, line: queue 10, create: true, mode: "0644"}}
        - name: Schedule the backup
          cron: {name: backup, hour: "{{ backup_hour }}", minute: "0", job: /bin/true, user: root, cron_file: shop}
        - name: Write the release
          copy: {content: "1\n", dest: /etc/shop/release, mode: "0644"}
          when: not ansible_check_mode
  edits:
    - {name: A new admin, vars: {admins: [ada, grace, lin]}}
    - {name: An admin leaves, vars: {admins: [ada, lin]}}
    - {name: Another shell, replace: [[roles/shop/tasks/main.yml, /bin/sh, /bin/bash]]}
    - {name: A line beside secrets, replace: [[roles/shop/templates/shop.conf.j2, workers = 4, workers = 8]]}
    - {name: A line and a cron job, vars: {backup_hour: 3}, replace: [[roles/shop/tasks/main.yml, queue 10, queue 20]]}
    - {name: A task that hides from check mode, replace: [[roles/shop/tasks/main.yml, '"1\n"', '"2\n"']]}
    - {name: A switch in the vault, vault: {vault_tls: true}}
    - {name: A misspelt argument, fails: true, replace: [[roles/shop/tasks/main.yml, "regexp: ^queue", "regex_p: ^queue"]]}
    - {name: A new host, append: {hosts: "two {two}\n"}}
