"""The only code that knows Ansible from the inside, and so the folder that a new version of it touches."""
