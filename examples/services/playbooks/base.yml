- name: What every machine gets
  hosts: all
  gather_facts: false
  tasks:
    - name: Prepare its disk
      ansible.builtin.file:
        path: "{{ disk }}"
        state: directory
        mode: "0755"
