"""Tells playgate each secret before it can be printed, and withholds what cannot be masked."""
