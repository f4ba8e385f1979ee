- name: Install the application
  hosts: all
  gather_facts: false
  roles: [app]
