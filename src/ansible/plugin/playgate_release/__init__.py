"""The Ansible module for release markers.

It is sent without its annotations, and must then run on Python 2.7 and on every Python 3.
"""
