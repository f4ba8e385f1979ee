# The services that people most often install, each as a short role would do it. They run on the booted host.
postgresql:
  tasks:
    - {name: Install, apt: {name: [postgresql, python3-psycopg2]}}
    - name: Tune
      lineinfile: {path: /etc/postgresql/15/main/postgresql.conf, regexp: ^max_connections, line: max_connections = 50}
      notify: Restart
    - name: Let the application in
      community.postgresql.postgresql_pg_hba:
        {dest: /etc/postgresql/15/main/pg_hba.conf, contype: host, users: shop, source: 10.0.0.0/8, method: scram-sha-256}
      notify: Restart
    - {name: Start, service: {name: postgresql, state: started, enabled: true}}
    - {name: Add the database, community.postgresql.postgresql_db: {name: shop}, become_user: postgres}
  handlers:
    - {name: Restart, service: {name: postgresql, state: restarted}}
nginx:
  tasks:
    - {name: Install, apt: {name: nginx-light}}
    - {name: Remove the default site, file: {path: /etc/nginx/sites-enabled/default, state: absent}, notify: Reload}
    - name: Write the site
      copy: {content: "server { listen 80; root /srv/shop; }\n", dest: /etc/nginx/sites-available/shop}
      notify: Reload
    - name: Enable the site
      file: {src: /etc/nginx/sites-available/shop, dest: /etc/nginx/sites-enabled/shop, state: link}
    - name: Tune
      replace: {path: /etc/nginx/nginx.conf, regexp: worker_connections \d+, replace: worker_connections 2048, validate: nginx -tc %s}
    - {name: Start, service: {name: nginx, state: started, enabled: true}}
  handlers:
    - {name: Reload, service: {name: nginx, state: reloaded}}
postfix:
  tasks:
    - name: Answer the package's question
      debconf: {name: postfix, question: postfix/main_mailer_type, value: Internet Site, vtype: select}
    - {name: Install, apt: {name: postfix}}
    - name: Listen on loopback
      lineinfile: {path: /etc/postfix/main.cf, regexp: ^inet_interfaces, line: inet_interfaces = loopback-only}
      notify: Restart
    - {name: Write the transports, copy: {content: "example.test local:\n", dest: /etc/postfix/transport}, notify: Compile}
    - {name: Start, service: {name: postfix, state: started, enabled: true}}
  handlers:
    - {name: Compile, command: postmap /etc/postfix/transport}
    - {name: Restart, service: {name: postfix, state: restarted}}
redis:
  tasks:
    - {name: Install, apt: {name: redis-server}}
    - {name: Tune, lineinfile: {path: /etc/redis/redis.conf, line: maxmemory 64mb}, notify: Restart}
    - {name: Start, systemd: {name: redis-server, state: started, enabled: true}}
    - {name: Ask, command: redis-cli ping, register: answer, changed_when: false, failed_when: answer.stdout != 'PONG'}
  handlers:
    - {name: Restart, systemd: {name: redis-server, state: restarted}}
haproxy:
  tasks:
    - {name: Install, apt: {name: haproxy}}
    - name: Add the front end
      blockinfile: {path: /etc/haproxy/haproxy.cfg, block: "listen shop\n  bind :8080", validate: haproxy -c -f %s}
      notify: Reload
    - {name: Start, service: {name: haproxy, state: started, enabled: true}}
  handlers:
    - {name: Reload, service: {name: haproxy, state: reloaded}}
nfs:
  tasks:
    - {name: Install, apt: {name: nfs-kernel-server}}
    - {name: Name the domain, community.general.ini_file: {path: /etc/idmapd.conf, section: General, option: Domain, value: example.test, create: false}}
    - {name: Export, lineinfile: {path: /etc/exports, line: "/srv 10.0.0.0/8(ro,no_subtree_check)"}}
