"""Turns for clients that send the whole transcript each time, as in Chat Completions."""
