"""All of playgate's Python. The binary carries this folder, and Ansible imports it as `playgate`."""
