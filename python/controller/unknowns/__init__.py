"""Lets a plan carry on past a failure that only check mode caused."""
