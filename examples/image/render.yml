- name: Render the banner
  hosts: localhost
  gather_facts: false
  tasks:
    - name: Write it into the project, from where it comes back to the job
      ansible.builtin.copy:
        content: "Welcome to {{ lookup('env', 'SITE_NAME') }}\n"
        dest: "{{ playbook_dir }}/banner.txt"
        mode: "0644"
      check_mode: false
