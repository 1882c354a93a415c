"""`turnkeeper check`."""

import pkgutil
import re
import sys
from typing import Annotated

import typer

from turnkeeper.cli import options
from turnkeeper.cli.output import say, say_json
from turnkeeper.domain.errors import InvalidInput
from turnkeeper.domain.inputs import well_formed


def check(
    adapter: Annotated[
        str, typer.Argument(help="MODULE:CLASS, importable from this folder.")
    ] = "turnkeeper.testing:KeeperBackend",
    as_json: options.AsJson = False,
) -> None:
    """Hold a chat backend to the five invariants, with a mock model. Exits with 1 if one fails or raises."""
    from turnkeeper import testing

    if not re.fullmatch(r"[\w.]+(?<!\.py):[\w.]+", adapter):
        raise InvalidInput("Name the adapter as MODULE:CLASS, such as mine:Mine for a class in mine.py.")
    sys.path.insert(0, "")
    try:
        backend = pkgutil.resolve_name(adapter)
    except Exception as error:
        raise InvalidInput(f"Cannot load {adapter}: {type(error).__name__}: {error}") from None
    if not (isinstance(backend, type) and issubclass(backend, testing.Backend)):
        raise InvalidInput(f"{adapter} is not a subclass of turnkeeper.testing.Backend.")
    verdicts = []
    for invariant in testing.INVARIANTS:
        try:
            verdicts.append(testing.check(backend, invariant))
        except Exception as error:
            verdicts.append(testing.Verdict(invariant, "error", well_formed(f"{type(error).__name__}: {error}")))
    if as_json:
        say_json(verdicts)
    else:
        say("\n".join(map(str, verdicts)))
    raise typer.Exit(not all(verdict.ok for verdict in verdicts))
