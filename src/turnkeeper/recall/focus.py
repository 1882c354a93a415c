"""Weighs a query's terms against one user's index, and adds the words that are close to them in meaning."""

from typing import NamedTuple

import numpy as np

from turnkeeper.recall import lexicon
from turnkeeper.recall.documents import narrowed
from turnkeeper.recall.index import Index, Numbers
from turnkeeper.recall.passages import TermWeights
from turnkeeper.recall.query import Query

# Only this many of a long query's terms are looked up, the weightiest first, and fewer have their kin looked up.
_MOST_TERMS, _MOST_WITH_KIN = 40, 10
# What a key counts for that only frames the question, or is a fragment of a word.
_FRAGMENT = 0.6
# A word this close to one of the query's makes a text relevant. One that is less so only helps to order texts.
CLOSE = 0.35


class Focus(NamedTuple):
    weights: Numbers
    """Of each term. They add up to 1."""
    topical: Numbers
    """The same, but only of the terms that say what the query is about."""
    keys: Numbers
    """The terms' own keys, and then those of their kin."""
    term: Numbers
    """For each key, the term that it stands for."""
    closeness: Numbers
    runs: Numbers
    speakers: list[int]
    """Those whom the query names."""

    @property
    def enough(self) -> float:
        """The cover at which a text is worth a prompt's tokens: a fair part of the query, or two rare terms."""
        return float(min(0.3, 1.8 * self.topical.max()))

    def weights_by_key(self) -> TermWeights:
        weights = self.closeness * self.weights[self.term]
        order = weights.argsort(kind="stable")
        return dict(
            zip(
                self.keys[order].tolist(),
                zip(self.term[order].tolist(), weights[order].tolist(), strict=True),
                strict=True,
            )
        )


def focus(index: Index, query: Query) -> Focus:
    named = index.speakers.intersection(map(narrowed, query.keys))
    # A name says who spoke. As a word, it would find those who were spoken to.
    own = [key for key in query.keys if narrowed(key) not in named] if named else query.keys
    own = own if query.terms.intersection(own) else query.keys
    keys, topical = np.array(own, np.uint32), np.array([key in query.terms for key in own])
    entries, runs = lexicon.look_up(keys), index.runs(keys)
    holders = runs[:, 1].sum(axis=0)
    # No text can match an unknown term, so it should not make those that match the rest look irrelevant.
    rarity = _rarity(np.maximum(holders, 1), index.size) * np.where(holders, 1, 0.5)
    weights = rarity * entries.weight * np.where(topical, 1, _FRAGMENT)
    best = (-weights * (1 + topical)).argsort(kind="stable")[:_MOST_TERMS]

    term, place = entries.closeness[best[:_MOST_WITH_KIN]].nonzero()
    synonyms = entries.synonyms[best[term], place]
    synonym_runs = index.runs(synonyms)
    synonym_counts = synonym_runs[:, 1].sum(axis=0)
    # A common word is a poor stand-in for a rare one.
    commonness = np.minimum(_rarity(synonym_counts, index.size) / rarity[best[term]], 1)
    closeness, held = entries.closeness[best[term], place] * commonness, synonym_counts.nonzero()[0]
    weights = weights[best]
    about = weights * topical[best]
    return Focus(
        weights / weights.sum(),
        about / (about.sum() or 1),
        np.concatenate([keys[best], synonyms[held]]),
        np.concatenate([np.arange(len(best)), term[held]]),
        np.concatenate([np.ones(len(best)), closeness[held]]),
        np.concatenate([runs[:, :, best], synonym_runs[:, :, held]], axis=2),
        sorted(named),
    )


def close_to(query: Query) -> list[int]:
    """The keys of the words that may stand in for the query's most telling ones."""
    entries = lexicon.look_up(np.array([key for key in query.keys if key in query.terms], np.uint32))
    best = (-entries.weight).argsort(kind="stable")[:_MOST_WITH_KIN]
    keys: list[int] = entries.synonyms[best][entries.closeness[best] >= CLOSE].tolist()
    return keys


def _rarity(holders: Numbers, among: int) -> Numbers:
    return np.log((among + 1) / (holders + 0.5))
