"""Records, errors and the rules for input. Nothing here does I/O."""
