"""The rules for one conversation's state, summary, tool digests and client transcripts. No I/O."""
