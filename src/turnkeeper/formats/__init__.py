"""Files that Turnkeeper reads and writes: its own export, and other products'."""
