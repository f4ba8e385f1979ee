"""Keeps a run to the hosts and tasks that playgate has chosen, and tells how far it got."""
