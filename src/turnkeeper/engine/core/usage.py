"""Records each model call: as an event in the log, in its owner's totals, and in the metrics."""

from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import replace
from datetime import date, timedelta

from turnkeeper.domain.errors import Erased, InvalidInput
from turnkeeper.domain.lists import UsageTotal
from turnkeeper.domain.records import Kind, Usage
from turnkeeper.engine.core import telemetry
from turnkeeper.engine.core.events import append_event
from turnkeeper.engine.core.transactions import Transactions
from turnkeeper.store import log
from turnkeeper.store.admin import usage as totals
from turnkeeper.store.database import Mode
from turnkeeper.store.owners import Identity
from turnkeeper.store.transaction import Tx

JOB = "count"
_DAY, _EPOCH = 86_400_000_000, date(1970, 1, 1)
_UNKNOWN = "unknown"
Days = date | str | None


def add(tx: Tx, usage: Usage) -> None:
    totals.add(tx, tx.now // _DAY, usage.purpose, usage)


def record(db: Transactions, identity: Identity, usage: Usage, *, logged: bool = True) -> None:
    """For a call that is no turn's reply. It has a transaction of its own, since it is paid for whatever follows."""
    measure(usage)
    with suppress(Erased), db.write(identity, Mode.WRITE, existing=True) as tx:
        if logged:
            append_event(tx, None, Kind.USAGE, usage)
        add(tx, usage)


def measure(usage: Usage) -> None:
    for kind in ("input", "output", "cached", "reasoning"):
        if tokens := getattr(usage, f"{kind}_tokens"):
            telemetry.measure("model.tokens", tokens, model=usage.model or "", purpose=usage.purpose, kind=kind)


def count_old_replies(tx: Tx) -> None:
    """Add the usage records of the release that kept no totals. They name no model."""
    if not totals.has(tx, _UNKNOWN):
        for event in log.of_kinds(tx, [Kind.USAGE]):
            if "purpose" not in tx.decode(event.body):
                totals.add(tx, event.at // _DAY, "reply", replace(tx.decode(event.body, Usage), model=_UNKNOWN))


def run_job(db: Transactions, identity: Identity, finish: Callable[[Tx, bool], None]) -> None:
    def count(tx: Tx) -> None:
        finish(tx, False)
        count_old_replies(tx)

    db.long_write(identity, count, existing=True)


def totals_of(
    db: Transactions, whose: str | bytes, by: str | Iterable[str], since: Days, until: Days
) -> list[UsageTotal]:
    """`whose` is a tenant's name or one owner's key."""
    names = list(dict.fromkeys([by] if isinstance(by, str) else by))
    if not all(name in totals.COLUMNS for name in names):
        raise InvalidInput(f"Usage is grouped by any of: {', '.join(totals.COLUMNS)}.")
    first, last = _number(since or date.min, "since"), _number(until or date.max, "until")
    with db.raw(Mode.READ) as raw:
        rows = sorted(totals.totals(raw, whose, names, first, last))
    found = []
    for row in rows:
        keys = dict(zip(names, row, strict=False))
        day = _EPOCH + timedelta(keys["day"]) if "day" in keys else None
        counts = (count or 0 for count in row[len(names) :])
        found.append(UsageTotal(keys.get("user"), keys.get("model"), day, keys.get("purpose"), *counts))
    return found


def _number(day: date | str, name: str) -> int:
    try:
        return (date.fromisoformat(day) if isinstance(day, str) else day).toordinal() - _EPOCH.toordinal()
    except ValueError, AttributeError:
        raise InvalidInput(f"The '{name}' must be a day, such as 2026-03-01.") from None
