"""Finds sensitive values, decides what becomes of them, and encrypts. Pure."""
