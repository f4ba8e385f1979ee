- name: Set up wiki
  hosts: all
  gather_facts: false
  tasks:
    - name: Configure it
      ansible.builtin.copy:
        content: "url = {{ service_url }}\n"
        dest: "{{ disk }}/wiki.conf"
        mode: "0644"
