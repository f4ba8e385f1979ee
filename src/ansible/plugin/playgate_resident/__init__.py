"""The Python that stays on a host for a run, and forks for each module.

It is sent without its annotations, and must then run on Python 2.7 and on every Python 3.
"""
