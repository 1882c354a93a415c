"""`turnkeeper eval`."""

import sys
from contextlib import ExitStack, closing
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from turnkeeper.cli import options
from turnkeeper.cli.output import say, say_json, say_table
from turnkeeper.domain.errors import InvalidInput
from turnkeeper.domain.inputs import check_moment
from turnkeeper.providers.choose import model_for

if TYPE_CHECKING:
    from turnkeeper.testing.evaluation.run import Report

_WAITING = 3


def eval_(
    file: Annotated[Path, typer.Argument(help="Lives, as JSON Lines.")],
    model: options.Model = None,
    memory_model: options.MemoryModel = None,
    answers: Annotated[
        Path | None, typer.Option(help="Recorded answers to replay. A model's new ones are added.")
    ] = None,
    requests: Annotated[Path | None, typer.Option(help="Write the requests that have no answer here.")] = None,
    on: Annotated[str, typer.Option(help="The day on which the questions are asked.")] = "2026-06-20",
    distractors: Annotated[Path | None, typer.Option(help="Chats to import among each life's own.")] = None,
    distractor_count: Annotated[int, typer.Option(min=0, help="How many of them.")] = 120,
    facts: Annotated[Path | None, typer.Option(help="Other facts to store for each user.")] = None,
    prompts_only: Annotated[bool, typer.Option("--prompts-only", help="Do not answer or grade the questions.")] = False,
    misses: Annotated[bool, typer.Option(help="Show each miss and its reason.")] = True,
    system: options.System = None,
    budget: options.Budget = 8000,
    as_json: options.AsJson = False,
) -> None:
    """Play whole lives through a new database, and score the prompts and answers for their later questions."""
    from turnkeeper.testing.evaluation import lives, run
    from turnkeeper.testing.evaluation.recording import Recording

    if requests and requests.resolve() in {each.resolve() for each in (file, answers, distractors, facts) if each}:
        raise InvalidInput("--requests is written afresh, so it must not be one of the files that are read.")
    remembers = None if memory_model == "none" else memory_model or model
    if answers and not (answers.exists() or requests or model or remembers):
        raise InvalidInput(f"There is no {answers} to replay. To start one, add --model or --requests.")
    played, recorded = lives.read_lives(file), bool(answers or requests)
    recording = Recording(answers) if recorded or model or remembers else None
    with ExitStack() as stack:
        chat, memory = (each and stack.enter_context(closing(each)) for each in map(model_for, (model, remembers)))
        setting = run.Setting(
            check_moment(on if len(on) > len("YYYY-MM-DD") else f"{on}T12:00", "day of the questions"),
            recording,
            memory,
            chat,
            remembering=memory_model != "none",
            answering=not prompts_only and bool(chat or (recorded and not memory)),
            distractors=lives.read_distractors(distractors, distractor_count) if distractors else (),
            facts=lives.read(facts, lives.StoredFact) if facts else (),
            keeper={"system": system, "budget": budget, **options.from_variables()},
        )
        if not (recording and setting.remembering):
            say(options.NO_MEMORY_MODEL, file=sys.stderr)
        report = run.evaluate(
            played, setting, lambda life: say(life.id, file=sys.stderr) if sys.stderr.isatty() else None
        )
    if recording and requests:
        recording.write_unanswered(requests)
    _show(report, misses=misses, as_json=as_json)
    if recording and recording.unanswered:
        step = f"They are in {requests}. Add the answers to {answers or 'an --answers file'}, and run this again."
        say(
            f"Requests with no answer yet: {len(recording.unanswered)}. "
            + (step if requests else "Pass --model or --requests."),
            file=sys.stderr,
        )
        raise typer.Exit(_WAITING)


def _show(report: Report, *, misses: bool, as_json: bool) -> None:
    from turnkeeper.testing.evaluation.scores import shares

    outcomes, missed = report.outcomes, [each for each in report.outcomes if each.reasons and misses]
    groups = {
        field: {
            name: shares([each for each in outcomes if getattr(each, field) == name])
            for name in sorted({getattr(each, field) for each in outcomes})
        }
        for field in ("kind", "language")
    }
    count = max(report.user_messages, 1)
    cost = {
        "memory_calls_per_message": round(report.memory_calls / count, 2),
        "memory_characters_per_message": round(report.memory_characters / count),
        "mean_prompt_tokens": round(sum(each.tokens for each in outcomes) / max(len(outcomes), 1)),
    }
    if as_json:
        by = {f"by_{field}": group for field, group in groups.items()}
        say_json({"all": shares(outcomes), **by, **cost, "unfinished": report.unfinished, "misses": missed})
        return
    for each in missed:
        say(f"{each.life}, {each.kind}: {each.question}")
        replied = [f"expected: {each.expected}", f"replied: {each.reply}"] if each.grade not in (None, "right") else []
        say("\n".join(f"  {line}" for line in (*each.reasons, *replied)) + "\n")
    if outcomes:
        rows = {
            "all": shares(outcomes),
            **groups["kind"],
            **{f"in {name}": row for name, row in groups["language"].items()},
        }
        heading = ["", *(name.replace("_", " ").capitalize() for name in rows["all"])]
        say_table([heading, *([name, *map(str, row.values())] for name, row in rows.items())])
        say("\n" + "\n".join(f"{name.replace('_', ' ').capitalize()}: {value:,}" for name, value in cost.items()))
    if report.unfinished:
        say(f"Lives that wait for the memory model, and are not scored: {len(report.unfinished)}")
