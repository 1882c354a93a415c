"""Finds what is relevant to a query. Pure: candidates come from the store."""
