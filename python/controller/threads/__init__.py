"""Runs tasks in the controller's own process, for as long as nothing could tell that from a fork."""
