"""Recall@10 through the public API, by corpus and by kind, beside BM25 and embedding baselines."""

import argparse
import math
from collections import Counter, defaultdict
from pathlib import Path
from statistics import mean

import numpy as np

from benchmarks import corpora
from benchmarks.workload import print_table
from turnkeeper import Keeper
from turnkeeper.providers.embedders import embedder_for
from turnkeeper.text.terms import terms


def first_ten(user, question):
    return list(dict.fromkeys(source for hit in user.recall(question) for source in hit.source_ids))[:10]


def bm25(texts, questions):
    documents = [Counter(terms(text)) for text in texts]
    lengths = np.array([document.total() for document in documents])
    damping, postings = 1.2 * (0.25 + 0.75 * lengths / lengths.mean()), defaultdict(dict)
    for number, document in enumerate(documents):
        for term, count in document.items():
            postings[term][number] = count / (count + damping[number])
    scores = np.zeros((len(questions), len(texts)))
    for row, question in zip(scores, questions, strict=True):
        for held in (postings[term] for term in set(terms(question))):
            row[list(held)] += math.log((len(texts) + 1) / (len(held) + 0.5)) * np.array(list(held.values()))
    return scores


def cosine(embedder, texts, questions):
    documents, queries = np.array(embedder.embed(texts)), np.array(embedder.embed(questions))
    return queries @ documents.T / np.linalg.norm(documents, axis=1)


def baselines(history, embedder):
    ids, texts = zip(
        *((m["id"], ": ".join(filter(None, (m.get("name"), m["content"])))) for m in history["messages"]), strict=True
    )
    questions = [question["question"] for question in history["questions"]]
    scores = {"BM25": bm25(texts, questions)}
    if embedder:
        scores["Embedder, cosine"] = cosine(embedder, list(texts), questions)
        scores["Both, by reciprocal rank"] = sum(1 / (60 + (-each).argsort().argsort()) for each in scores.values())
    return {name: [[ids[at] for at in row[:10]] for row in (-each).argsort()] for name, each in scores.items()}


def results(keeper, corpus, history, name):
    user = corpora.load(keeper, corpus, history)
    return {name: [first_ten(user, each["question"]) for each in history["questions"]]}


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="It holds a .jsonl file for each corpus.")
    parser.add_argument("--db", default=":memory:", help="An empty database.")
    parser.add_argument("--embedder", help="Also measure with this embedder, and it by itself.")
    arguments = parser.parse_args()
    embedder, everything = embedder_for(arguments.embedder), corpora.histories(arguments.folder)
    by_corpus, by_kind = defaultdict(lambda: defaultdict(list)), defaultdict(lambda: defaultdict(list))
    with (
        Keeper(arguments.db, background=False) as plain,
        Keeper(":memory:", embedder=embedder, background=False) as fuller,
    ):
        for corpus, history in ((corpus, each) for corpus, histories in everything.items() for each in histories):
            found = baselines(history, embedder) | results(plain, corpus, history, "Turnkeeper")
            found |= results(fuller, corpus, history, "Turnkeeper with the embedder") if embedder else {}
            for method, lists in found.items():
                for question, ids in zip(history["questions"], lists, strict=True):
                    by_corpus[method][corpus].append(corpora.found_share(question, ids))
                    by_kind[corpus, question["kind"]][method].append(corpora.found_share(question, ids))
    rows = [(method, *(f"{mean(each):.3f}" for each in shares.values())) for method, shares in by_corpus.items()]
    print_table(("Share of the evidence", *everything), rows)
    methods = [method for method in by_corpus if method.startswith(("BM25", "Embedder", "Turnkeeper"))]
    rows = [
        (*key, len(each["BM25"]), *(f"{mean(each[m]):.2f}" for m in methods)) for key, each in sorted(by_kind.items())
    ]
    print_table(("Corpus", "Kind", "Questions", *methods), rows)
