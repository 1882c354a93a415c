"""The public objects, and the only layer that opens transactions."""
