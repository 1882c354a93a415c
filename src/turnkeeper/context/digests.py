"""Reduces a tool's result to the values that later steps are likeliest to need."""

import math
import re
from collections.abc import Iterator
from itertools import islice
from typing import Any, NamedTuple

import msgspec

from turnkeeper.domain import pacing
from turnkeeper.domain.cache import memoised, once_for_long_texts

# Ids, codes, dates, addresses and paths: what a later call must copy exactly.
IDENTIFIER = re.compile(
    r"(?a)(?<![\w@.:/#-])(?=[\w@.:/#-]{4,120}+(?![\w@.:/#-]))(?=[\w@.:/#-]*?[\d@/_])"
    r"(?=[\w@.:/#-]*?[A-Za-z-]|\d{5})[\w/#][\w@.:/#-]*\w"
)
_CODE = re.compile(r"[A-Z]{3,12}")
_WORDS = re.compile(r"[a-z_]+")
_OUTCOME = re.compile(r"(?i)error|status|success|result|reason|message|total|(?:^|_)(?:id|name|code|key)$")
_MOST_CELLS = 3000
_DEEPEST = 12
_LONGEST_VALUE = 140


class _Cell(NamedTuple):
    rank: float
    """Cells with a lower rank are kept first."""
    table: str
    row: int
    column: str
    text: str


class Outline(NamedTuple):
    """All that digests of any size need of a result."""

    cells: list[_Cell]
    """Its values, most useful first. Empty if it is not JSON."""
    identifiers: dict[str, int]
    """If it is not, each identifier with its first offset."""


@once_for_long_texts
def outline(result: str) -> Outline:
    if cells := _cells(result):
        return Outline(cells, {})
    found: dict[str, int] = {}
    matches = (match for start, end in pacing.spans(result) for match in IDENTIFIER.finditer(result, start, end))
    for match in islice(matches, 2 * _MOST_CELLS):
        found.setdefault(match[0], match.start())
    return Outline([], found)


def digest(result: Outline, keep: int, known: str = "") -> str | None:
    """About `keep` characters of a JSON result, with records of one kind as the rows of a table.

    None if the result is not JSON. A top-level field that `known` already has as `name=value` is left out.
    """
    if not (cells := result.cells):
        return None
    tables: dict[str, dict[int, dict[str, str]]] = {"": {}}
    named: set[tuple[str, str]] = set()
    for cell in cells:
        if known and not cell.table and f"{cell.column}={cell.text}" in known:
            continue
        heading = len(cell.column) + 2 if (cell.table, cell.column) not in named else 0
        cost = len(cell.text) + 2 + heading + (0 if cell.table in tables else len(cell.table) + 4)
        if cost > keep:
            if keep < 24:
                break
            continue
        keep -= cost
        named.add((cell.table, cell.column))
        tables.setdefault(cell.table, {}).setdefault(cell.row, {})[cell.column] = cell.text
    return "; ".join(_table(name, [rows[row] for row in sorted(rows)]) for name, rows in tables.items() if rows)


def identifiers(result: Outline, start: int, end: int, keep: int) -> str:
    """As many of the identifiers that first occur between these offsets as fit in `keep` characters."""
    found = " ".join(name for name, at in result.identifiers.items() if start < at + len(name) and at < end)
    return found if len(found) <= keep else found[: keep + 1].rpartition(" ")[0]


@memoised(8)
def _cells(result: str) -> list[_Cell]:
    """Cached, because shortening tries several sizes of one result."""
    try:
        data = msgspec.json.decode(result) if result.lstrip()[:1] in ("{", "[") else None
    except msgspec.DecodeError, RecursionError:
        return []
    return sorted(islice(_walk(data, "", {}, 0), _MOST_CELLS), key=lambda cell: cell.rank) if data else []


def _walk(value: Any, table: str, rows: dict[str, int], depth: int) -> Iterator[_Cell]:
    pacing.give_way()
    if depth > _DEEPEST:
        return
    if isinstance(value, list):
        for item in value:
            yield from _walk(item, table, rows, depth + 1)
        return
    row = rows[table] = rows.get(table, -1) + 1
    nested: list[tuple[str, Any]] = []
    for key, item in value.items() if isinstance(value, dict) else [("", value)]:
        if isinstance(item, dict) and IDENTIFIER.fullmatch(key) and any(map(str.isdigit, key)):
            # A map from ids to records is a list of records.
            nested.append((table, item if key in item.values() else {"id": key, **item}))
        elif isinstance(item, dict | list):
            nested.append((key[:40], item))
        elif item is not None and (text := " ".join(str(item)[: _LONGEST_VALUE + 1].split())):
            shown = text if len(text) <= _LONGEST_VALUE else text[:_LONGEST_VALUE] + "…"
            yield _Cell(_tier(key, item) + (0.5 if key else 0.2) * math.log2(1 + row), table, row, key[:40], shown)
    for name, item in nested:
        yield from _walk(item, name, rows, depth + 1)


def _tier(key: str, value: object) -> float:
    """A value's base rank. Short identifiers come first, then outcomes such as a status, and long text last."""
    if isinstance(value, str) and (IDENTIFIER.fullmatch(value) or _CODE.fullmatch(value)):
        return 1.5 if len(value) > 24 or ":" in value or _WORDS.fullmatch(value) else 0
    if _OUTCOME.search(key):
        return 0.5
    return 2.5 if not isinstance(value, str) else 1.5 if len(value) <= 24 else 3.5


def _table(name: str, rows: list[dict[str, str]]) -> str:
    columns = list(dict.fromkeys(column for row in rows for column in row))
    if len(rows) == 1:
        body = ", ".join(f"{column}={text}" if column else text for column, text in rows[0].items())
        return f"{name}: {body}" if name else body
    body = " | ".join(", ".join(row.get(column, "-") for column in columns).removesuffix(", -") for row in rows)
    heading = f"{name} ({', '.join(columns)})" if any(columns) else name
    return f"{heading.strip()}: {body}" if heading else body
