"""Holds a host's lock for a run, and keeps the handlers that the host is owed."""
