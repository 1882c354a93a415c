"""Holds any chat backend to the five invariants, by what it sends to a mock model."""
