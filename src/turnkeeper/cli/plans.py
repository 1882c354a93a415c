"""`turnkeeper plan` and `turnkeeper explain`: why a reply saw what it saw."""

from collections.abc import Sequence
from typing import Annotated

import typer

from turnkeeper import Conversation, Memory, Message, NotFound, PromptPlan, User
from turnkeeper.cli import options
from turnkeeper.cli.output import say, say_json, say_table

_BAR = 30
_PREVIEW = 70


def plan(
    reply_id: Annotated[str | None, typer.Argument(help="By default, the conversation's latest reply.")] = None,
    db: options.Database = options.DEFAULT_DATABASE,
    user: options.UserId = options.DEFAULT_NAME,
    tenant: options.Tenant = options.DEFAULT_NAME,
    conversation: options.ConversationId = None,
    as_json: options.AsJson = False,
) -> None:
    """Show what went into a past reply's prompt, what was left out, and why."""
    with options.existing(db) as keeper:
        owner = keeper.user(user, tenant=tenant)
        found = _chat(owner, conversation).plan() if reply_id is None else owner.plan(reply_id)
        if as_json:
            say_json(found)
        else:
            show_plan(owner, found)


def prompt(
    reply_id: Annotated[str | None, typer.Argument(help="By default, the conversation's latest reply.")] = None,
    db: options.Database = options.DEFAULT_DATABASE,
    user: options.UserId = options.DEFAULT_NAME,
    tenant: options.Tenant = options.DEFAULT_NAME,
    conversation: options.ConversationId = None,
    system: options.System = None,
    as_json: options.AsJson = False,
) -> None:
    """Show the messages that the model was sent for a past reply. The system text is shown if --system matches it."""
    with options.existing(db, system=system) as keeper:
        owner = keeper.user(user, tenant=tenant)
        found = _chat(owner, conversation).prompt() if reply_id is None else owner.prompt(reply_id)
    if as_json:
        return say_json(found)
    for each in found.messages:
        say(f"--- {each.role}, {each.section}{'' if each.status == 'exact' else f' ({each.status})'}")
        say(each.text.rstrip("\n"))
        for call in (each.raw or {}).get("tool_calls", ()):
            say(f"Calls {call.get('function') or call.get('custom')}")
    return say("--- It matches the stored hash." if found.exact else "--- Not all of it could be rebuilt.")


def explain(
    id: Annotated[str, typer.Argument(help="A reply's id, or a memory's.")],
    db: options.Database = options.DEFAULT_DATABASE,
    user: options.UserId = options.DEFAULT_NAME,
    tenant: options.Tenant = options.DEFAULT_NAME,
    as_json: options.AsJson = False,
) -> None:
    """Show the memories and messages behind a reply, or the replies that a memory touched."""
    with options.existing(db) as keeper:
        owner = keeper.user(user, tenant=tenant)
        if (replies := owner.replies_using(id)) or any(memory.id == id for memory in owner.memories(None)):
            return (
                say_json(replies)
                if as_json
                else say_table(map(_row, replies) if replies else [("No reply has used it.",)])
            )
        found = owner.explain(id)
    if as_json:
        return say_json(found)
    for memory in found.memories:
        say(f"Memory {memory.id} ({memory.status}, {memory.method}): {' '.join(memory.content.split())}")
        say_table(map(_row, found.sources[memory.id]), "  from ")
    say_table(map(_row, found.recalled), "Recalled ")
    say_table(map(_row, found.summarised), "Summarised ")
    return (
        None
        if found.memories or found.recalled or found.summarised
        else say("It was reminded of nothing that is still stored.")
    )


def _chat(owner: User, conversation: str | None) -> Conversation:
    if chats := owner.conversations() if conversation is None else [owner.conversation(conversation)]:
        return chats[0]
    raise NotFound(f"The user {owner.id!r} has no conversations. Name another with --user.")


def _row(message: Message) -> tuple[str, ...]:
    return message.id, str(message.at.date()), message.role, _start_of(message.text)


def _start_of(text: str) -> str:
    text = " ".join(text[: _PREVIEW * 4].split()) or "(no text)"
    return f"{text[:_PREVIEW]}{'…' if len(text) > _PREVIEW else ''}"


def show_plan(user: User, plan: PromptPlan) -> None:
    lowered = f" (lowered from {plan.requested_budget:,} to what the model holds)" if plan.requested_budget else ""
    say(f"Prompt: {plan.tokens:,} of {plan.budget:,} tokens{lowered}, with history up to log position {plan.boundary}")
    if plan.truncated:
        say("The provider reported reading only part of it.")
    used = {name: tokens for name, tokens in plan.sections.items() if tokens}
    say_table([(name, f"{n:>6,}", "#" * -(-n * _BAR // plan.tokens)) for name, n in used.items()], "  ")

    def section(title: str, rows: Sequence[Sequence[str]]) -> None:
        if rows:
            say(f"{title} ({len(rows)})")
            found = user.look_up(row[0] for row in rows)
            say_table([(*row, _described(found.get(row[0]), plan)) for row in rows], "  ")

    section("Current", [(identity,) for identity in plan.current_ids])
    section("Memories", [(identity,) for identity in plan.memory_ids])
    section("Unconfirmed", [(identity,) for identity in plan.uncertain_ids])
    section("Handed over", [(identity,) for identity in plan.handoff_ids])
    section("Summarised", [(identity.rpartition("#")[0],) for identity in plan.summary_ids])
    section("Recalled", [(identity,) for identity in plan.recalled_ids])
    if plan.conversation_ids:
        say(f"Summaries of conversations: {', '.join(plan.conversation_ids)}")
    section("History", [(identity,) for identity in plan.history_ids])
    section("Left out", [(left.id, left.reason) for left in plan.excluded])


def _described(record: Memory | Message | None, plan: PromptPlan) -> str:
    if not isinstance(record, Message):
        return record.content if record else "(no stored message or memory)"
    return f"{record.role}{' (shortened)' if record.id in plan.shortened_ids else ''}: {_start_of(record.text)}"
