- name: Configure the fleet
  hosts: all
  gather_facts: false
  tasks:
    - name: Set the motto
      ansible.builtin.lineinfile:
        path: "{{ state }}/{{ inventory_hostname }}"
        line: "{{ motto | default('steady') }}"
        create: true
        mode: "0600"
