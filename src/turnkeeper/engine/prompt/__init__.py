"""The read path: loads what the assembler chooses from."""
