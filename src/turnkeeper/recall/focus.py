"""Weighs a query's terms against one user's index, and adds their synonyms."""

from typing import NamedTuple

import numpy as np

from turnkeeper.recall import lexicon
from turnkeeper.recall.documents import to_31_bits
from turnkeeper.recall.index import Index, Numbers
from turnkeeper.recall.passages import TermWeights
from turnkeeper.recall.query import Query

# How many of a long query's terms are looked up, highest weight first, and how many of those get synonyms.
_MOST_TERMS, _MOST_WITH_SYNONYMS = 40, 10
# Scales the weight of a key that is a fragment of a word, or only frames the question, as "remember" does.
_FRAGMENT = 0.6
# A synonym at least this close counts towards coverage. A more distant one only adds to the score.
CLOSE = 0.35


class Focus(NamedTuple):
    weights: Numbers
    """The weight of each term. They add up to 1."""
    topical: Numbers
    """The same, but only of the terms that say what the query is about."""
    keys: Numbers
    """The terms' own keys, and then those of their synonyms."""
    term: Numbers
    """For each key, the term that it stands for."""
    closeness: Numbers
    runs: Numbers
    speakers: list[int]
    """The keys of the speakers whom the query names."""

    @property
    def least_coverage(self) -> float:
        """The coverage at which a text is relevant enough for a prompt: a fair part of the query, or two rare terms."""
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
    named = index.speakers.intersection(map(to_31_bits, query.keys))
    # A speaker's name is matched against who spoke. As a search term, it would find messages addressed to that person.
    own = [key for key in query.keys if to_31_bits(key) not in named] if named else query.keys
    own = own if query.terms.intersection(own) else query.keys
    keys, topical = np.array(own, np.uint32), np.array([key in query.terms for key in own])
    entries, runs = lexicon.look_up(keys), index.runs(keys)
    document_counts = runs[:, 1].sum(axis=0)
    # No text can match an unknown term, so it should not make those that match the rest look irrelevant.
    rarity = _rarity(np.maximum(document_counts, 1), index.size) * np.where(document_counts, 1, 0.5)
    weights = rarity * entries.weight * np.where(topical, 1, _FRAGMENT)
    best = (-weights * (1 + topical)).argsort(kind="stable")[:_MOST_TERMS]

    term, column = entries.closeness[best[:_MOST_WITH_SYNONYMS]].nonzero()
    synonyms = entries.synonyms[best[term], column]
    synonym_runs = index.runs(synonyms)
    synonym_counts = synonym_runs[:, 1].sum(axis=0)
    # A common word is a poor stand-in for a rare one.
    commonness = np.minimum(_rarity(synonym_counts, index.size) / rarity[best[term]], 1)
    closeness, in_index = entries.closeness[best[term], column] * commonness, synonym_counts.nonzero()[0]
    weights = weights[best]
    topical_weights = weights * topical[best]
    return Focus(
        weights / weights.sum(),
        topical_weights / (topical_weights.sum() or 1),
        np.concatenate([keys[best], synonyms[in_index]]),
        np.concatenate([np.arange(len(best)), term[in_index]]),
        np.concatenate([np.ones(len(best)), closeness[in_index]]),
        np.concatenate([runs[:, :, best], synonym_runs[:, :, in_index]], axis=2),
        sorted(named),
    )


def close_to(query: Query) -> list[int]:
    """The keys of the close synonyms of the query's highest-weighted terms."""
    entries = lexicon.look_up(np.array([key for key in query.keys if key in query.terms], np.uint32))
    best = (-entries.weight).argsort(kind="stable")[:_MOST_WITH_SYNONYMS]
    keys: list[int] = entries.synonyms[best][entries.closeness[best] >= CLOSE].tolist()
    return keys


def _rarity(document_counts: Numbers, total: int) -> Numbers:
    return np.log((total + 1) / (document_counts + 0.5))
