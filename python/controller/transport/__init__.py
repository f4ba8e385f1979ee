"""Programs that stay on a host for a whole run, each in one SSH session."""
