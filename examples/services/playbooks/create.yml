# In place of a cloud, an sshd on loopback: it has a new host key, and takes a moment to come up.
- name: Create the machines
  hosts: localhost
  gather_facts: false
  vars_files: ["../services/{{ service }}/instance.yaml"]
  vars:
    home: "{{ playbook_dir | dirname }}/machines/{{ service }}"
  tasks:
    - name: Boot them
      ansible.builtin.script: boot {{ home | quote }} {{ port }}
      args:
        creates: "{{ home }}/sshd.pid"

    - name: Write their inventory
      ansible.builtin.template:
        src: inventory.yml.j2
        dest: "{{ home }}/inventory.yml"
        mode: "0644"

    - name: Tell the later steps where the service will be
      ansible.builtin.set_stats:
        data:
          service_url: https://{{ service }}.example.com
