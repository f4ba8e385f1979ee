- name: Announce
  hosts: all
  gather_facts: false
  tasks:
    - name: Leave the notice
      ansible.builtin.copy:
        content: "{{ message }}\n"
        dest: "{{ fleet_state }}/{{ inventory_hostname }}/notice"
        mode: "0644"
