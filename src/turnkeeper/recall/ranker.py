"""Ranks messages and memories in two steps: a rough score shortlists, and a weighted sum of signals orders."""

import math
from collections.abc import Sequence
from functools import cache
from pathlib import Path
from typing import NamedTuple

import msgspec
import numpy as np

from turnkeeper.recall import signals, updates
from turnkeeper.recall.documents import Trait
from turnkeeper.recall.focus import Focus
from turnkeeper.recall.index import Index, Matches, Numbers
from turnkeeper.recall.query import Query
from turnkeeper.recall.signals import Measured
from turnkeeper.recall.updates import Link

# `scripts/fit_ranker.py` writes this file.
WEIGHTS = Path(__file__).with_name("weights.json")
KINDS = "with_an_assistant", "among_people"
# Similarity, in standard deviations above the mean, at which a document is a hit, and at which it is relevant. Among
# many messages some score high by chance, so `_verdicts` raises the second threshold with their number.
_HIT_SIMILARITY, _RELEVANT_SIMILARITY = 1.5, 3.0


class Pool(NamedTuple):
    """What a search may choose from. Each array has a value for each of the index's documents."""

    visible: Numbers
    in_history: Numbers | None = None
    """Messages that the prompt's history already has. They get their own shortlist, so as not to crowd others out."""
    similarity: Numbers | None = None
    """The embedding's similarity to the query, in standard deviations from the mean."""
    memories: int = 0
    """How many of the last documents are memories. They are on every shortlist."""


class Ranked(NamedTuple):
    document: int
    score: float
    coverage: float
    relevant: bool
    """Whether it matches well enough to go into a prompt."""
    parts: Numbers | None = None
    distinctive: bool = False
    """Whether the query asks for something, and it has a term of the query that is rare enough to name a thing."""
    follows: int = 0
    """If it is relevant only because it follows a relevant message, the position of that message."""

    through_a_fact: bool = False
    """Whether it owes its score to a memory that cites it."""

    def signals(self) -> dict[str, float]:
        """What each signal added to the score."""
        parts = {} if self.parts is None else dict(zip(_weights()[0], self.parts.tolist(), strict=True))
        parts = {name: part for name, part in parts.items() if part}
        lift = round(self.score - sum(parts.values()), 3)
        return parts | {"fact" if self.through_a_fact else "newer": lift} if lift else parts


def pool_of(
    index: Index,
    *,
    recall_scope: int | None,
    hidden: Numbers,
    in_history: Numbers | None,
    similarity: Numbers | None,
    memories: Sequence[float],
) -> Pool:
    """`similarity` has a value for each message, and `memories` one for each memory. Memories come last in `index`."""
    visible = np.ones(index.size + 1, bool) if recall_scope is None else index.recall_scope == recall_scope
    visible[hidden] = visible[0] = False
    apart = None
    if in_history is not None:
        apart = np.zeros(index.size + 1, bool)
        apart[in_history] = True
    if memories and (similarity is not None or any(memories)):
        similarity = np.append(np.zeros(index.size + 1 - len(memories)) if similarity is None else similarity, memories)
    return Pool(visible, apart, similarity, len(memories))


def candidates(index: Index, query: Query, focus: Focus, pool: Pool, size: int) -> tuple[Numbers, Measured] | None:
    found, damp = index.matches(focus.runs), signals.damping(index)
    rough = _rough(index, query, focus, found, damp, pool)
    groups = [np.arange(index.size + 1 - pool.memories, index.size + 1)]
    rough[groups[0]] = 0
    if pool.in_history is not None:
        groups.append(_best(rough * pool.in_history, size // 4))
        rough[pool.in_history] = 0
    if not len(chosen := np.concatenate([_best(rough, size), *groups])):
        return None
    measured = signals.measure(index, query, focus, found, damp, chosen)
    measured.signals["embedding"] = np.zeros(len(chosen)) if pool.similarity is None else pool.similarity[chosen]
    return chosen, measured


def rank(index: Index, query: Query, focus: Focus, pool: Pool, size: int, *, for_a_prompt: bool) -> list[Ranked]:
    """The shortlisted documents that match the query, best first."""
    if (shortlist := candidates(index, query, focus, pool, size)) is None:
        return []
    chosen, measured = shortlist
    names, weights = _weights()
    parts = np.array([measured.signals[name] for name in names]).T * weights[measured.among_people.astype(np.intp)]
    # Rounded, so that the last bits of a sum, which differ between processors, decide no order.
    parts = parts.round(5)
    scores = parts.sum(axis=1).round(5)
    distinctive = measured.held[:, focus.distinctive].any(axis=1) & (query.asks and not query.vague)
    matching, relevant = _verdicts(index, query, focus, chosen, measured)
    relevant |= distinctive & ~measured.signals["assistant"]
    order = np.lexsort((chosen, index.day[chosen], scores))[::-1]
    order = order[matching[order]]
    # Callers use only the best messages, so build records for the top third of the shortlist and for the memories.
    order = order[(np.arange(len(order)) < size // 3) | (chosen[order] > index.size - pool.memories)]
    ranked = {
        chosen.item(at): Ranked(
            chosen.item(at),
            scores.item(at),
            measured.coverage.item(at),
            relevant.item(at),
            parts[at],
            distinctive.item(at),
        )
        for at in order.tolist()
    }
    for older, newer, link in updates.later_messages(index, pool.visible, chosen, measured, order):
        old, new = ranked.get(older), ranked.get(newer) or Ranked(newer, -math.inf, 0, False)
        if old is None:
            continue
        if link is Link.UPDATES:
            ranked[newer] = new._replace(score=max(new.score, old.score + 1e-3), relevant=new.relevant or old.relevant)
        elif for_a_prompt and old.relevant:
            follows = index.position.item(older) if link is Link.FOLLOWS and not new.relevant else 0
            ranked[newer] = new._replace(score=max(new.score, old.score - 1e-3), relevant=True, follows=follows)
    return sorted(ranked.values(), key=lambda each: -each.score)


def _verdicts(index: Index, query: Query, focus: Focus, chosen: Numbers, measured: Measured) -> tuple[Numbers, Numbers]:
    """Which candidates are hits at all, and which are relevant."""
    given, coverage = measured.signals, measured.coverage_with_question
    on_the_day = given["date"] >= 0.8
    if not query.terms:
        on_the_day |= signals.within(index, query.spans, chosen)
    # A passing remark in everyday words is no reason to quote the other messages that have them.
    vague = query.vague or (focus.commonplace and not query.asks)
    relevant = (coverage >= (math.inf if vague else max(focus.least_coverage, 1e-9))) | (on_the_day & (not query.terms))
    relevant |= given["embedding"] >= max(_RELEVANT_SIMILARITY, math.sqrt(2 * math.log(index.size)) + 0.3)
    words = given["terms"] + given["meaning"] + given["reply"]
    in_context = given["speaker"] & (given["nearby"] > 0)
    return relevant | (coverage > 0) | (words >= 0.25) | in_context | on_the_day | (
        given["embedding"] >= _HIT_SIMILARITY
    ), relevant


def _rough(index: Index, query: Query, focus: Focus, found: Matches, damp: Numbers, pool: Pool) -> Numbers:
    weights = focus.weights[focus.term] * np.where(
        np.arange(len(focus.term)) < len(focus.weights), 1, 0.5 * focus.closeness
    )
    own = np.bincount(found.document, weights.take(found.key), index.size + 1) * (2.2 / (1 + damp) + 0.3)
    own /= own.max() or 1
    before, after = own.take(index.previous), own.take(index.following)
    two_away = np.maximum(before.take(index.previous), after.take(index.following))
    rough: Numbers = own + 0.4 * (np.maximum(before, after) + two_away)
    if query.spans:
        rough += 0.4 * signals.dated(index, query, slice(None)).round(2)
    if pool.similarity is not None:
        rough += 0.15 * np.maximum(pool.similarity, 0)
    for speaker in focus.speakers:
        rough[index.speaker == speaker] *= 1.5
    if not query.about_the_assistant:
        rough[(index.traits & Trait.ASSISTANT).astype(bool)] *= 0.6
    rough *= pool.visible
    return rough


def _best(rough: Numbers, size: int) -> Numbers:
    """The `size` documents with the highest rough scores. Ties go to the newest."""
    chosen = rough.nonzero()[0]
    if len(chosen) > size:
        keys = (rough.take(chosen) * 1e6).astype(np.int64) << 32 | chosen
        chosen = np.sort(chosen.take(keys.argpartition(-size)[-size:]))
    return chosen


@cache
def _weights() -> tuple[list[str], Numbers]:
    given = msgspec.json.decode(WEIGHTS.read_bytes(), type=dict[str, dict[str, float]])
    return list(given), np.array([[each[kind] for each in given.values()] for kind in KINDS])
