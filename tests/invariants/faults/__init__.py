"""Runs turns on several worker processes while things are killed, frozen, restarted and filled up."""
