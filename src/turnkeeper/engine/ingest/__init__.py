"""The write path: what is derived from new messages."""
