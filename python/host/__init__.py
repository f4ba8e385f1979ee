"""Runs on the hosts.

All but `view` is sent without its annotations, and must then run on Python 2.7 and on every Python 3.
"""
