"""Finds sensitive values, decides what becomes of them, and encrypts. It does no I/O."""
