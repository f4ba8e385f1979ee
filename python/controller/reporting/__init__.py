"""Tells playgate what each task changes."""
