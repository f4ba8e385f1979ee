- name: Configure the web tier
  hosts: web
  gather_facts: false
  tasks:
    - name: Install the banner and the token
      ansible.builtin.copy:
        content: "{{ lookup('file', 'banner.txt') }}\n{{ api_token }}\n"
        dest: "{{ fleet_state }}/{{ inventory_hostname }}.conf"
        mode: "0600"
