- name: Doctor
  hosts: all
  gather_facts: false
  tasks:
    - name: login
      ansible.builtin.ping:
      remote_user: "{{ playgate_user or omit }}"
      vars: {ansible_become: false}
    - name: become
      ansible.builtin.ping:
      remote_user: "{{ playgate_user or omit }}"
      become: true
      when: ansible_become | default(inventory_hostname in playgate_escalating) | bool
