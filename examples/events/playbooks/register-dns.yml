- name: Register a new server's name
  hosts: localhost
  gather_facts: false
  tasks:
    - name: Add its record
      ansible.builtin.lineinfile:
        path: "{{ state }}/zone"
        line: "{{ server }} A {{ address }}"
        create: true
        mode: "0600"
