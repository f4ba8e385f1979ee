"""Answers what a run would target, before anything runs."""
