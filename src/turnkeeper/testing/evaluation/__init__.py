"""Plays whole lives through a keeper, and scores what its prompts and answers hold."""
