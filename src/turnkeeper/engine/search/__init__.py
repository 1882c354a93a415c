"""Indexes messages and memories, and runs a query over both."""
