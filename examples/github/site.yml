- name: Web tier
  hosts: web
  gather_facts: false
  tasks:
    - name: Write the message of the day
      ansible.builtin.template:
        src: motd.j2
        dest: "{{ motd_path | default('~/motd') }}"
        mode: "0644"
