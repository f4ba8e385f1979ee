- name: Monitor a new server
  hosts: localhost
  gather_facts: false
  tasks:
    - name: Add its target
      ansible.builtin.lineinfile:
        path: "{{ state }}/monitoring"
        line: "{{ server }} rack={{ labels.rack }} token={{ monitoring_token }}"
        create: true
        mode: "0600"
