"""Keeps the view in which a rehearsal happens: a private copy-on-write copy of the host.

It needs root and Python 3.8.
"""
