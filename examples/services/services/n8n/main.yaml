- name: Set up n8n
  hosts: all
  gather_facts: false
  tasks:
    - name: Configure it
      ansible.builtin.copy:
        content: "url = {{ service_url }}\n"
        dest: "{{ disk }}/n8n.conf"
        mode: "0644"
