- name: Check the batch
  hosts: all
  gather_facts: false
  tasks:
    - name: Ask the application how it is
      ansible.builtin.raw: grep healthy {{ (app_dir ~ '/app.conf') | quote }}
      changed_when: false
