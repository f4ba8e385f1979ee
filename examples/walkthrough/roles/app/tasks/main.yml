- name: Install the unit
  ansible.builtin.copy:
    src: app.service
    dest: /etc/systemd/system/app.service
    mode: "0644"

- name: Configure the app
  ansible.builtin.template:
    src: app.conf.j2
    dest: /etc/app.conf
    mode: "0644"
  notify: Restart the app
