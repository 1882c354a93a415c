"""Totals of model calls, by owner, day, model and purpose."""

from collections.abc import Sequence

from turnkeeper.domain.records import Usage
from turnkeeper.store.database import RawTransaction, Row
from turnkeeper.store.transaction import Tx

_COUNTS = "calls", "input_tokens", "output_tokens", "cached_tokens", "reasoning_tokens"
_ADDED = ", ".join(f"{name} = tk_usage.{name} + excluded.{name}" for name in _COUNTS)
_SUMS = ", ".join(f"CAST(sum(u.{name}) AS BIGINT)" for name in _COUNTS)
COLUMNS = {"user": "o.name", "day": "u.day", "model": "u.model", "purpose": "u.purpose"}


def add(tx: Tx, day: int, purpose: str, usage: Usage) -> None:
    tx.write(
        "INSERT INTO tk_usage VALUES (?, ?, ?, ?, 1, ?, ?, ?, ?) "
        f"ON CONFLICT (owner, day, model, purpose) DO UPDATE SET {_ADDED}",
        *(day, (usage.model or "").replace("\0", "")[:256], purpose),
        *(usage.input_tokens, usage.output_tokens, usage.cached_tokens, usage.reasoning_tokens),
    )


def has(tx: Tx, model: str) -> bool:
    return bool(tx.read("SELECT 1 FROM tk_usage WHERE owner = ? AND model = ? LIMIT 1", model))


def totals(raw: RawTransaction, whose: str | bytes, by: Sequence[str], first: int, last: int) -> list[Row]:
    """The `by` columns and then the counts, for a tenant's name or one owner's key."""
    columns, where = [COLUMNS[name] for name in by], "o.tenant = ?" if isinstance(whose, str) else "o.owner = ?"
    return raw.read(
        f"SELECT {', '.join([*columns, _SUMS])} FROM tk_owners o CROSS JOIN tk_usage u WHERE {where} "
        f"AND u.owner = o.owner AND u.day BETWEEN ? AND ? {f'GROUP BY {", ".join(columns)}' if by else ''}",
        *(whose, first, last),
    )
