"""Translates between the wire protocols of models. Chat Completions, which the log keeps, is the common form."""
