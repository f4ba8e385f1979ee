"""Holds every SSH client on the controller to playgate's host keys, and to the plan's login."""
