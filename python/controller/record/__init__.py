"""Notes what the hosts answer in a check run, and answers later runs from that record, with no host."""
