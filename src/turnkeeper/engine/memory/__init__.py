"""Reads and changes long-term memory in the database."""
