"""The tasks' side of the locks on the hosts. playgate itself holds them."""
