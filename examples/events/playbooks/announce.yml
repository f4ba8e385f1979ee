- name: Tell the team
  hosts: localhost
  gather_facts: false
  tasks:
    - name: Add to the journal
      ansible.builtin.lineinfile:
        path: "{{ state }}/journal"
        line: "{{ playgate_event }} {{ playgate_version }} {{ playgate_failed_hosts | default([]) | join(',') }}"
        create: true
        mode: "0600"
