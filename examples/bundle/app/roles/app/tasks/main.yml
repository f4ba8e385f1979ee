- name: Install its page
  ansible.builtin.copy:
    src: index.html
    dest: "{{ state }}/"
    mode: "0644"
