"""Runs on a host, as root and from memory, and keeps the view in which a rehearsal happens.

It needs Python 3.8 there, and nothing else.
"""
