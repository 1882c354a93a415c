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
# A distinctive term has this weight in the lexicon, and is in no more than this many documents or this share of them.
_SPECIFIC, _RARE, _RARE_SHARE = 0.95, 3, 0.005
_COMMON_SHARE = 0.03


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
    distinctive: Numbers
    """For each term, whether it is rare enough to name a thing by itself, however much else the query says."""
    commonplace: bool
    """Whether all of its terms that the user has used are ones that they use all the time."""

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
    stemmed = np.array(
        [(at, stem) for at, key in enumerate(own) for stem in query.stems.get(key, ())], np.int64
    ).reshape(-1, 2)
    stem_of, stems = stemmed[:, 0], stemmed[:, 1].astype(np.uint32)
    stem_runs = index.runs(stems) if len(stems) else runs[:, :, :0]
    stem_counts = stem_runs[:, 1].sum(axis=0)
    np.maximum.at(document_counts, stem_of, stem_counts)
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
    # Another form of a word counts as its closest synonym.
    rank_of = np.full(len(keys), -1)
    rank_of[best] = np.arange(len(best))
    forms = ((stem_counts > 0) & (rank_of[stem_of] >= 0)).nonzero()[0]
    named_by = np.array([key in query.words for key in own]) & topical & (entries.weight >= _SPECIFIC)
    used, weights = topical & (document_counts > 0), weights[best]
    topical_weights = weights * topical[best]
    return Focus(
        weights / weights.sum(),
        topical_weights / (topical_weights.sum() or 1),
        np.concatenate([keys[best], synonyms[in_index], stems[forms]]),
        np.concatenate([np.arange(len(best)), term[in_index], rank_of[stem_of[forms]]]),
        np.concatenate([np.ones(len(best)), closeness[in_index], np.ones(len(forms))]),
        np.concatenate([runs[:, :, best], synonym_runs[:, :, in_index], stem_runs[:, :, forms]], axis=2),
        sorted(named),
        (named_by & (document_counts <= max(_RARE, index.size * _RARE_SHARE)))[best],
        bool(used.any() and (document_counts[used] > max(2 * _RARE, index.size * _COMMON_SHARE)).all()),
    )


def close_to(query: Query) -> list[int]:
    """The keys of the close synonyms of the query's highest-weighted terms, and of its terms' other forms."""
    entries = lexicon.look_up(np.array([key for key in query.keys if key in query.terms], np.uint32))
    best = (-entries.weight).argsort(kind="stable")[:_MOST_WITH_SYNONYMS]
    keys: list[int] = entries.synonyms[best][entries.closeness[best] >= CLOSE].tolist()
    return keys + [stem for key in query.terms for stem in query.stems.get(key, ())]


def _rarity(document_counts: Numbers, total: int) -> Numbers:
    return np.log((total + 1) / (document_counts + 0.5))
