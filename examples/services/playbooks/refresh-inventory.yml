- name: Refresh the inventories
  hosts: localhost
  gather_facts: false
  tasks:
    - name: Find the running services
      ansible.builtin.find:
        paths: "{{ playbook_dir | dirname }}/machines"
        patterns: sshd.pid
        recurse: true
        depth: 2
      register: running

    - name: Write the inventory of each
      ansible.builtin.template:
        src: inventory.yml.j2
        dest: "{{ home }}/inventory.yml"
        mode: "0644"
      loop: "{{ running.files | map(attribute='path') | map('dirname') }}"
      loop_control:
        loop_var: home
      vars:
        service: "{{ home | basename }}"
