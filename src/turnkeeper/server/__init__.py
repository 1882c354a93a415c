"""The HTTP server. It only checks keys, parses and serialises; the engine does the work."""

from turnkeeper.server.app import create_app

__all__ = ["create_app"]
