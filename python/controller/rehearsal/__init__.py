"""Runs a plan's tasks for real, in a view of each host that is thrown away."""
