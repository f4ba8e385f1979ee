- name: Disk usage
  hosts: web
  gather_facts: false
  tasks:
    - name: Measure
      ansible.builtin.command:
        argv: [df, -h, --, "{{ path }}"]
      register: usage
      changed_when: false

    - name: Show
      ansible.builtin.debug:
        var: usage.stdout_lines
