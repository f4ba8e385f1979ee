"""The Python that stays on a host for a run, and runs its modules."""
