"""The queries of the audit, of export and restore, and of encryption."""
