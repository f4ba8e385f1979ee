- name: Release markers
  hosts: all,localhost
  gather_facts: false
  tasks:
    - name: Release marker
      playgate_marker:
        dir: "{{ playgate_marker_dir }}"
        name: "{{ playgate_marker_name }}"
        verb: "{{ playgate_marker_verb }}"
        release: "{{ playgate_marker_release }}"
      tags: always
