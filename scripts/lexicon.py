"""Makes recall/lexicon.npy: for each common English stem, how telling it is and the stems closest to it.

Closeness comes from two models' vectors for the bare words, side by side. How telling a word is comes from the
length of its WordLlama vector. The words are those that MiniLM's or OpenAI's o200k tokenizer holds whole; vectors
of rarer words mostly reflect their spelling.
"""

import argparse
import re
from collections import defaultdict
from pathlib import Path

import bpe_openai
import numpy as np
from safetensors.numpy import load_file
from tokenizers import Tokenizer

from turnkeeper.providers.embedders import OnnxEmbedder
from turnkeeper.recall import lexicon
from turnkeeper.text.terms import key_of, terms

DIMENSIONS = 192
FORMS = 3
LEAST_COSINE, FULL_COSINE = 0.25, 0.83
TELLING_LENGTH = 16


def vocabulary(minilm, dictionary):
    """The most common first. o200k also holds fragments and other languages, which the dictionary takes out."""
    known = set(dictionary.read_text().lower().split())
    tokens = Tokenizer.from_file(str(minilm / "tokenizer.json")).compile().get_vocab()
    words = [token for token in sorted(tokens, key=tokens.get) if re.fullmatch("[a-z]{2,}", token)]
    encoding = bpe_openai.get_encoding("o200k_base")
    pieces = (encoding.decode_bytes([number]).decode(errors="replace") for number in range(199_990))
    words += [
        word for each in pieces if re.fullmatch(" [A-Za-z][a-z]{2,}", each) and (word := each[1:].lower()) in known
    ]
    forms = defaultdict(list)
    for word in dict.fromkeys(words):
        for stem in terms(word):
            forms[key_of(stem)].append(word)
    return {key: forms[key][:FORMS] for key in sorted(forms)}


def unit(vectors):
    return vectors / np.linalg.norm(vectors, axis=1, keepdims=True)


def axes(vectors):
    return np.linalg.eigh(vectors.T @ vectors)[1][:, ::-1]


def by_stem(vectors, forms):
    means = np.add.reduceat(unit(vectors), np.cumsum([0, *map(len, forms)])[:-1]) / [[len(each)] for each in forms]
    return (means - means.mean(axis=0)).astype(np.float32)


def table(minilm, wordllama, dictionary):
    stems = vocabulary(minilm, dictionary)
    forms = list(stems.values())
    words = [word for each in forms for word in each]
    tokenizer = Tokenizer.from_file(str(wordllama / "tokenizers/l2_supercat_tokenizer_config.json")).compile()
    (weights,) = load_file(wordllama / "weights/l2_supercat_256.safetensors").values()
    static = np.array(
        [weights[tokenizer.encode(word, add_special_tokens=False).ids].sum(0, np.float32) for word in words]
    )
    encoded = by_stem(np.array(OnnxEmbedder(str(minilm)).embed(words)), forms)
    # The first axes of a sentence model's vectors for bare words say little but how common the word is.
    both = np.hstack([unit(encoded @ axes(encoded)[:, 3:]), unit(by_stem(static, forms))])
    vectors = unit(both @ axes(both)[:, :DIMENSIONS])

    entries = np.zeros(len(stems), lexicon.ENTRY)
    entries["key"] = list(stems)
    lengths = np.linalg.norm(static[np.cumsum([0, *map(len, forms)])[:-1]], axis=1)
    entries["telling"] = (255 * np.minimum(lengths / TELLING_LENGTH, 1) ** 0.7).round()
    for number, vector in enumerate(vectors):
        cosines = vectors @ vector
        cosines[number] = 0
        synonyms = np.argpartition(-cosines, lexicon.SYNONYMS)[: lexicon.SYNONYMS]
        entries["kin"][number] = synonyms = synonyms[np.argsort(-cosines[synonyms])]
        entries["closeness"][number] = 255 * np.interp(cosines[synonyms], (LEAST_COSINE, FULL_COSINE), (0, 1))
    return entries


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("minilm", type=Path, help="A folder with Xenova/all-MiniLM-L6-v2.")
    parser.add_argument("wordllama", type=Path, help="The folder of the wordllama package, version 0.4.")
    parser.add_argument("dictionary", type=Path, help="A list of English words, such as Debian's wamerican.")
    np.save(lexicon.PATH, table(**vars(parser.parse_args())))
