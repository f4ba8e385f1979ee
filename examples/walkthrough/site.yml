- name: Web servers
  hosts: web
  become: true
  roles: [app]
