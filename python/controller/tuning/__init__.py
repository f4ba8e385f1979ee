"""Makes Ansible faster. Nothing here changes what a task does."""
