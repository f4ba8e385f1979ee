- name: Wait for SSH
  hosts: all
  gather_facts: false
  become: false
  strategy: linear
  tasks:
    - name: Wait for SSH
      playgate_wait:
        seconds: "{{ playgate_wait_seconds }}"
      tags: always
