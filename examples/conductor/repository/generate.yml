- name: Regenerate the list of hosts
  hosts: localhost
  gather_facts: false
  tasks:
    - name: Write it
      ansible.builtin.copy:
        content: "{{ groups.all | sort | join('\n') }}\n"
        dest: "{{ playbook_dir }}/hosts.txt"
