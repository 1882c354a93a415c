"""Finds later messages that update or answer a hit, so that an old statement does not outrank an unextracted update."""

from collections.abc import Iterator
from enum import Enum, auto
from typing import NamedTuple

import numpy as np

from turnkeeper.recall.documents import Trait
from turnkeeper.recall.index import Index, Numbers
from turnkeeper.recall.signals import REACH, Measured

# How many of the best hits are checked for later messages.
_STATEMENTS = 3
_AFTERTHOUGHT = Trait.BRIEF | Trait.STATING


class Link(Enum):
    UPDATES = auto()
    ANSWERS = auto()
    FOLLOWS = auto()
    """The newer message merely came soon after. A correction can take any form, so a prompt may quote both."""


class Later(NamedTuple):
    older: int
    newer: int
    link: Link


def later_messages(
    index: Index, visible: Numbers, chosen: Numbers, measured: Measured, order: Numbers
) -> Iterator[Later]:
    traits, speakers, length = index.traits[chosen], index.speaker[chosen], index.length[chosen]
    when = index.day[chosen].astype(np.int64) << 32 | chosen
    stated = (traits & (Trait.STATING | Trait.ASSISTANT | Trait.MEMORY) == Trait.STATING) & (measured.coverage > 0)
    correcting, dated = traits & Trait.CORRECTING > 0, measured.signals["date"]
    asked = (index.asking[chosen] > 0) & (traits & Trait.ASSISTANT > 0)
    for at in order[:_STATEMENTS][asked[order[:_STATEMENTS]]].tolist():
        answer = measured.around.item(at, REACH + 1)
        if visible[answer] and measured.signals["answers"][chosen == answer].any():
            yield Later(chosen.item(at), answer, Link.ANSWERS)
    for at in order[stated[order]][:_STATEMENTS].tolist():
        older, matched_terms, speaker = chosen.item(at), measured.held[at], speakers.item(at)
        following = [
            (each, its_traits)
            for each in measured.around[at, REACH + 1 :].tolist()
            if visible[each] and index.speaker.item(each) == speaker
            if not (its_traits := index.traits.item(each)) & Trait.ASSISTANT
        ]
        for step, (each, its_traits) in enumerate(following):
            if step == 0 and its_traits & Trait.AMENDING:
                yield Later(older, each, Link.UPDATES)
            elif its_traits & Trait.CORRECTING or (step == 0 and its_traits & _AFTERTHOUGHT == _AFTERTHOUGHT):
                yield Later(older, each, Link.FOLLOWS)
        shared, most = measured.held[:, matched_terms].sum(axis=1), max(matched_terms.sum(), 1)
        same_subject = (correcting & (2 * shared >= most)) | ((shared == most) & (length <= 3 * length[at]))
        # A question about a day wants what was said then.
        newer = stated & same_subject & (when > when[at]) & (speakers == speaker) & (dated >= dated[at] - 0.1)
        if newer.any():
            yield Later(older, chosen.item((when * newer).argmax()), Link.UPDATES)
