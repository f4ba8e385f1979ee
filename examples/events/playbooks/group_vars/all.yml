state: "{{ playbook_dir | dirname }}/state"
