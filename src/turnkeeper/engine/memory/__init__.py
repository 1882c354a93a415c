"""Changes to what is remembered."""
