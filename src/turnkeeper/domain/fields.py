"""Picks fields from JSON objects."""

from typing import Any


def without(data: dict[str, Any], *names: str) -> dict[str, Any]:
    return {name: value for name, value in data.items() if name not in names}


def only(data: dict[str, Any], *names: str) -> dict[str, Any]:
    """Those of the fields that are there and are not null."""
    return {name: data[name] for name in names if data.get(name) is not None}
