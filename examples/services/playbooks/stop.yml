- name: Remove the machines
  hosts: localhost
  gather_facts: false
  vars:
    home: "{{ playbook_dir | dirname }}/machines/{{ service }}"
  tasks:
    - name: Shut them down
      ansible.builtin.shell: kill "$(cat {{ (home ~ '/sshd.pid') | quote }})"
      args:
        removes: "{{ home }}/sshd.pid"

    - name: Remove their disks and their inventory
      ansible.builtin.file:
        path: "{{ home }}"
        state: absent
