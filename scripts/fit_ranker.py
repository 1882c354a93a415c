"""Fits recall/weights.json, and shows how well weights do on what they were not fitted to.

The loss is the cross-entropy of the evidence within each question's shortlist. Talk among people has its own weights,
which are drawn towards the shared ones. Run it as `python -m scripts.fit_ranker DIR`.
"""

import argparse
import json
from datetime import UTC
from pathlib import Path
from typing import NamedTuple
from unittest import mock

import numpy as np

from benchmarks import corpora, prompts
from benchmarks.workload import print_table
from turnkeeper import Keeper
from turnkeeper.engine import recall
from turnkeeper.engine.search.query import Search
from turnkeeper.recall import ranker
from turnkeeper.recall.focus import focus as focus_of
from turnkeeper.store import log

PENALTY, PENALTY_ON_DIFFERENCE = 1e-4, 3e-4
# A corpus counts by the square root of its number of questions, and no more than one of this many.
FULL_SIZE = 400


class Questions(NamedTuple):
    signals: np.ndarray
    """By question, candidate and signal. The signals come twice, and the second time only among people."""
    present: np.ndarray
    evidence: np.ndarray
    """Each candidate's share of its question's evidence."""
    history: np.ndarray

    def only(self, kept):
        return Questions(*(array[kept] for array in self))


def measure(folder, embedder):
    measured = {}
    with Keeper(":memory:", embedder=embedder, background=False) as keeper:
        for corpus, histories in corpora.histories(folder).items():
            users = [corpora.load(keeper, corpus, history) for history in histories]
            rows = [
                (*shortlist(user, question), number)
                for number, (user, history) in enumerate(zip(users, histories, strict=True))
                for question in history["questions"]
            ]
            names, *columns = zip(*(row for row in rows if row[0]), strict=True)
            measured[corpus] = Questions(*map(np.array, columns))
    return names[0], measured


def shortlist(user, question):
    engine = user._engine
    embedded = engine.search.embeddings and engine.search.embeddings.query(user._identity, question["question"])
    with engine.db.read(user._identity) as tx:
        search = Search(engine.search, tx, question["question"], tx.now, UTC, embedded)
        index, pool = search.prepare((), tx.owner.position)
        focus = focus_of(index, search.query)
        wanted = [event.position for event in log.with_ids(tx, question["evidence"]).values()]
    if (found := ranker.candidates(index, search.query, focus, pool, recall.SHORTLIST)) is None:
        return (None,) * 4
    chosen, measured = found
    signals, spare = np.array(list(measured.signals.values()), np.float32).T, (0, recall.SHORTLIST - len(chosen))
    both = np.hstack([signals, signals * measured.among_people[:, None]])
    evidence = np.isin(index.position[chosen], wanted) / len(set(question["evidence"]))
    return list(measured.signals), np.pad(both, (spare, (0, 0))), np.pad(chosen > 0, spare), np.pad(evidence, spare)


def scores(questions, weights):
    return np.where(questions.present, questions.signals @ weights.astype(np.float32), -np.inf)


def fit(sets, free, start=None):
    """Newton's method on the weights that are `free`. The rest stay as in `start`."""
    weights = np.zeros(len(free)) if start is None else start.copy()
    penalty = np.repeat([PENALTY, PENALTY_ON_DIFFERENCE], len(free) // 2)
    for step in range(12):
        slope, curve = 2 * penalty * weights, np.diag(2 * penalty)
        for each in sets:
            share = min(len(each.evidence) / FULL_SIZE, 1) ** 0.5 / len(each.evidence)
            score, mass = scores(each, weights), each.evidence.sum(axis=1, keepdims=True)
            chance = np.exp(score - score.max(axis=1, keepdims=True))
            chance /= chance.sum(axis=1, keepdims=True)
            centred = (each.signals - chance[:, None] @ each.signals).reshape(-1, len(free))
            slope -= share * each.evidence.ravel() @ centred
            curve += share * (centred.T * (chance * mass).ravel().astype(np.float32)) @ centred
        weights[free] -= min(1, 0.2 * (step + 1)) * np.linalg.solve(curve[np.ix_(free, free)], slope[free])
    return weights


def recall_at_10(questions, weights):
    best = np.argsort(-scores(questions, weights), axis=1, kind="stable")[:, :10]
    return np.take_along_axis(questions.evidence, best, axis=1).sum(axis=1)


def in_the_prompt(folder, corpus, names, weights):
    """Evidence in the default prompt, if these weights were the ranker's."""
    shared, difference = np.split(weights, 2)
    with (
        mock.patch.object(ranker, "_weights", lambda: (list(names), np.array([shared, shared + difference]))),
        Keeper(":memory:", background=False) as keeper,
    ):
        return prompts.overall(prompts.measure(keeper, corpus, corpora.histories(folder)[corpus], ())[0])


def validation(folder, names, measured, free, weights):
    for corpus, questions in measured.items():
        others = [each for name, each in measured.items() if name != corpus]
        # A corpus with one history is split by question instead.
        folds = questions.history if questions.history.any() else np.arange(len(questions.history)) % 5
        held = [
            recall_at_10(questions.only(folds == fold), fit([*others, questions.only(folds != fold)], free))
            for fold in np.unique(folds)
        ]
        without = fit(others, free)
        results = recall_at_10(questions, weights), np.concatenate(held), recall_at_10(questions, without)
        shares = *(each.mean() for each in results), in_the_prompt(folder, corpus, names, without)
        yield corpus, *(f"{share:.3f}" for share in shares), f"{questions.evidence.sum(axis=1).mean():.3f}"


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--embedder", help="Fit only the weight of an embedder's likeness, with this one.")
    arguments = parser.parse_args()
    names, measured = measure(arguments.folder, arguments.embedder)
    stored = json.loads(ranker.WEIGHTS.read_text())
    shared, people = (np.array([stored.get(name, {}).get(kind, 0.0) for name in names]) for kind in ranker.KINDS)
    is_embedding = np.array(names * 2) == "embedding"
    start = np.concatenate([shared, people - shared])
    if arguments.embedder:
        weights = fit(measured.values(), is_embedding, start * ~is_embedding)
    else:
        weights = fit(measured.values(), ~is_embedding, start * is_embedding)
        heading = (
            "Corpus",
            "Fitted on all",
            "A fifth left out",
            "The corpus left out",
            "The same, in the prompt",
            "On the shortlist",
        )
        print_table(heading, validation(arguments.folder, names, measured, ~is_embedding, weights))
    shared, difference = np.split(weights, 2)
    pairs = np.array([shared, shared + difference]).T.round(2).tolist()
    rows = (
        f'  "{name}": {json.dumps(dict(zip(ranker.KINDS, pair, strict=True)))}'
        for name, pair in zip(names, pairs, strict=True)
    )
    ranker.WEIGHTS.write_text("{\n" + ",\n".join(rows) + "\n}\n")
