"""The Python that stays on a host for a run, and forks for each module."""
