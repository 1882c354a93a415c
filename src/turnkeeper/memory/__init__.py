"""The rules of long-term memory. Pure: each decision is a function that gives its reason."""
