- name: Deploy the application
  hosts: all
  gather_facts: false
  tasks:
    - name: Install its configuration
      ansible.builtin.copy:
        src: app.conf
        dest: "{{ app_dir }}/"
        mode: "0644"

    - name: Say what was deployed, for later jobs
      ansible.builtin.set_stats:
        data:
          deployed: "{{ playgate_version }}"
      run_once: true
