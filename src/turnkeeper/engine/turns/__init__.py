"""A turn: begin, compile, generate, commit. Start reading at `run.py`."""
