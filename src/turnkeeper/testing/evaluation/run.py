"""Plays each life as live turns, and then asks its questions."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from itertools import zip_longest
from typing import Any

from turnkeeper import Keeper, User
from turnkeeper.domain.errors import InvalidInput, ModelError, UnreadableAnswer
from turnkeeper.domain.messages import text_of
from turnkeeper.providers.model import Model
from turnkeeper.testing.clock import FakeClock
from turnkeeper.testing.evaluation import scores
from turnkeeper.testing.evaluation.lives import Chat, Distractor, Life, Question, StoredFact
from turnkeeper.testing.evaluation.recording import RecordedModel, Recording, Unanswered
from turnkeeper.testing.evaluation.scores import Outcome

_PACE = 45


@dataclass(frozen=True)
class Setting:
    asked_at: datetime
    recording: Recording | None = None
    """With none, no model is involved: the rules and recall make the prompts, and nobody answers."""
    memory_model: Model | None = None
    model: Model | None = None
    remembering: bool = True
    """Whether there is a memory model, live or recorded."""
    answering: bool = True
    distractors: Sequence[Distractor] = ()
    facts: Sequence[StoredFact] = ()
    keeper: Mapping[str, Any] = field(default_factory=dict)


@dataclass
class Report:
    outcomes: list[Outcome] = field(default_factory=list)
    unfinished: list[str] = field(default_factory=list)
    """The lives that wait for an answer of the memory model's."""
    user_messages: int = 0
    memory_calls: int = 0
    memory_characters: int = 0


def evaluate(lives: Sequence[Life], setting: Setting, progress: Callable[[Life], object] = lambda life: None) -> Report:
    report = Report()
    for life in lives:
        progress(life)
        try:
            _live(life, setting, report)
        except Unanswered:
            report.unfinished.append(life.id)
        except (InvalidInput, ModelError) as error:
            raise type(error)(f"In the life {life.id!r}: {error}") from error
    return report


def play(keeper: Keeper, user: User, chat: Chat, clock: FakeClock) -> None:
    """Each of the user's messages is a turn. Its reply is the one given, or "OK."."""
    conversation, clock.now = user.conversation(chat.id), chat.moment
    answered = False
    for message, following in zip_longest(chat.messages, chat.messages[1:]):
        sent = {name: message[name] for name in ("role", "name", "content") if name in message}
        if message["role"] == "user":
            answered = following is not None and following["role"] == "assistant"
            with conversation.turn([sent]) as turn:
                turn.commit({"content": following["content"] if answered else "OK."})
            clock.advance(_PACE)
        elif answered:
            answered = False
        else:
            conversation.append([sent])
    keeper.settle()


def _live(life: Life, setting: Setting, report: Report) -> None:
    chats, recording = sorted(life.conversations, key=lambda chat: chat.moment), setting.recording
    if chats[-1].moment > setting.asked_at:
        raise InvalidInput(
            f"A conversation is later than the questions, on {setting.asked_at.date()}. Pass a later --on."
        )
    model = (
        RecordedModel(recording, setting.memory_model, life=life.id, purpose="memory")
        if recording and setting.remembering
        else None
    )
    clock, facts = (
        FakeClock(chats[0].moment),
        [fact for fact in setting.facts if fact.language in (None, life.language)],
    )
    backoff = (1, 2, 4) if setting.memory_model else ()
    with Keeper(
        ":memory:", memory_model=model, clock=clock, background=False, backoff=backoff, **setting.keeper
    ) as keeper:
        user = keeper.user(life.id, timezone=life.timezone)
        for number, chat in enumerate(chats):
            play(keeper, user, chat, clock)
            if model and (failed := keeper.jobs()):
                raise ModelError(f"The request {model.last_request} failed. {failed[0].error}")
            # A share after each conversation, so that the life's own facts are neither the oldest nor the newest.
            for fact in facts[number :: len(chats)]:
                user.remember(fact.content, category=fact.category)
        clock.now = setting.asked_at
        for number, distractor in enumerate(setting.distractors):
            at = chats[-1].moment - timedelta(days=number + 1)
            said = [
                {"role": each.get("role"), "content": each.get("content"), "at": at} for each in distractor.messages
            ]
            user.conversation(f"distractor {number}").append(said)
        keeper.settle()
        report.outcomes += [_ask(life, user, question, setting) for question in life.questions]
    report.user_messages += sum(message["role"] == "user" for chat in chats for message in chat.messages)
    report.memory_calls += model.calls if model else 0
    report.memory_characters += model.characters if model else 0


def _ask(life: Life, user: User, question: Question, setting: Setting) -> Outcome:
    messages, plan = user.new_conversation().preview(question.text)
    prompt = "\n".join(map(text_of, messages[:-1]))
    missing = [each for each in question.needs if not scores.matching([each], prompt)]
    stale, leaked = scores.matching(question.stale, prompt), scores.matching(question.never, prompt)
    outcome = Outcome(
        *(life.id, life.language, question.kind, question.text, question.answer, plan.tokens),
        needed=not missing if question.needs else None,
        old_alone=bool(stale and (missing or not question.needs)) if question.stale else None,
        leaked=bool(leaked) if question.kind == "forgotten" else None,
    )
    if missing:
        said = [message for chat in life.conversations for message in user.conversation(chat.id).messages()]
        outcome.reasons += [scores.why_missing(each, plan, user.memories(None), said) for each in missing]
    outcome.reasons += [f"the old value /{each}/ stands alone" for each in stale if outcome.old_alone]
    outcome.reasons += [f"the forgotten /{each}/ is in the prompt" for each in leaked if outcome.leaked]
    if setting.recording and setting.answering and question.answer:
        with suppress(Unanswered):
            outcome.reply = _answer(messages, setting, setting.recording, life, "answer")[0]
            grade, request = _answer(
                scores.grading(question, outcome.reply).messages, setting, setting.recording, life, "grade"
            )
            try:
                outcome.grade = scores.read_grade(grade)
            except UnreadableAnswer as error:
                raise ModelError(f"The request {request} failed. {error}") from None
            outcome.reasons += [f"the reply was graded {outcome.grade}"] * (outcome.grade != "right")
    return outcome


def _answer(messages: list[Any], setting: Setting, recording: Recording, life: Life, purpose: str) -> tuple[str, str]:
    """The text, and the request's id."""
    model = RecordedModel(recording, setting.model, life=life.id, purpose=purpose)
    return text_of(model.generate(messages, (), {}, None).message), model.last_request
