# No host is logged in to: the control node calls each one's API, for which a file stands in here.
- name: Conduct the fleet
  hosts: "{{ target }}"
  gather_facts: false
  vars:
    api: "{{ inventory_dir | dirname }}/state"
  tasks:
    - name: Provision
      ansible.builtin.file:
        path: "{{ api }}/{{ inventory_hostname }}"
        state: directory
        mode: "0700"
      delegate_to: localhost
      tags: provision

    - name: Deploy
      ansible.builtin.lineinfile:
        path: "{{ api }}/{{ inventory_hostname }}/config"
        line: "login {{ api_login }}"
        create: true
        mode: "0600"
      delegate_to: localhost
      tags: deploy
