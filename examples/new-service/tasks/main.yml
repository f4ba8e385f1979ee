# The role that the request of scripts/demo adds. Bare check mode fails at its fourth task.
- name: Add its user
  ansible.builtin.user:
    name: metrics
    system: true
    create_home: false

- name: Make its folder
  ansible.builtin.file:
    path: /etc/metrics
    state: directory
    mode: "0755"

- name: Generate its default settings
  ansible.builtin.shell:
    cmd: printf 'listen=127.0.0.1:9100\ninterval=60\n' >/etc/metrics/metrics.conf
    creates: /etc/metrics/metrics.conf

- name: Collect more often
  ansible.builtin.lineinfile:
    path: /etc/metrics/metrics.conf
    regexp: ^interval=
    line: interval=15

- name: Install its unit
  ansible.builtin.copy:
    dest: /etc/systemd/system/metrics.service
    mode: "0644"
    content: |
      [Service]
      User=metrics
      ExecStart=/usr/local/bin/metrics /etc/metrics/metrics.conf

- name: Start it
  ansible.builtin.service:
    name: metrics
    state: started
    enabled: true
