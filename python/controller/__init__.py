"""Runs inside `ansible-playbook` and its workers, on Python 3.10 or later."""
