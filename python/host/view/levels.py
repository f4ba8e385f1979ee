"""How hard a command has met the view's walls. The controller reads this too."""

# It listed the network's addresses, as many programs do in passing.
GLIMPSED = 1
# It looked at what the view has its own of: processes, mounts, devices, the network or systemd.
LOOKED = 2
REFUSED = 3
