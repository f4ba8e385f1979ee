"""Holds a host's lock for a run, and keeps the handlers that the host is owed.

It is sent without its annotations, and must then run on Python 2.7 and on every Python 3.
"""
