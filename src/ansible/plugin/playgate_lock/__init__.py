"""Runs on a host, under any Python from 2.7 on, and holds its lock for one run."""
