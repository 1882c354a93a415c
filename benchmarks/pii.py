"""Recall and precision of the detectors, on texts whose sensitive values are labelled."""

import argparse
import json
import re
from collections import Counter
from pathlib import Path

from benchmarks.workload import lines, print_table, share
from turnkeeper.privacy.detectors import BUILT_IN

CLASSES = {
    **dict.fromkeys(("CREDIT_CARD", "CARD"), "card"),
    **dict.fromkeys(("RRN", "FRN"), "kr_rrn"),
    **dict.fromkeys(("EMAIL_ADDRESS", "EMAIL"), "email"),
    **dict.fromkeys(("PHONE_NUMBER", "PHONE"), "phone"),
    **dict.fromkeys(("PASSPORT", "DRIVER_LICENSE", "US_DRIVER_LICENSE", "MEDICAL_INSURANCE"), "national_id"),
    "ACCOUNT": "account",
    "IBAN_CODE": "iban",
    "US_SSN": "us_ssn",
}


def number(span):
    """ko-pii's labels take in the bank before an account number, and the province before a licence number."""
    return re.sub(r"^[가-힣A-Z]+ ", "", span["text"]) if span["type"] in ("ACCOUNT", "DRIVER_LICENSE") else span["text"]


def read(folder):
    presidio = json.loads((folder / "presidio-synth.json").read_text(encoding="utf-8"))
    yield (
        "presidio-synth",
        [(t["full_text"], [(s["entity_type"], s["entity_value"]) for s in t["spans"]]) for t in presidio],
    )
    yield "ko-pii", [(t["text"], [(s["type"], number(s)) for s in t["pii"]]) for t in lines(folder / "ko-pii.jsonl")]


def rows(corpus, texts, show):
    """A value counts as found if a detection holds all of its letters and digits."""
    for name, detect in BUILT_IN.items():
        counts = Counter()
        for text, labels in texts:
            labelled = {value for label, value in labels if CLASSES.get(label) == name}
            found = {text[start:end] for start, end in detect(text)}
            missed = [value for value in labelled if not any(value.strip("+() ") in each for each in found)]
            wrong = [each for each in found if not any(each in value or value in each for value in labelled)]
            counts.update(labelled=len(labelled), missed=len(missed), found=len(found), wrong=len(wrong))
            if show and (missed or wrong):
                print(name, "missed", missed, "wrong", wrong)
        if counts["labelled"] or counts["found"]:
            yield (
                corpus,
                name,
                *(
                    share(counts[all_] - counts[bad], counts[all_])
                    for all_, bad in (("labelled", "missed"), ("found", "wrong"))
                ),
            )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--show", action="store_true", help="Print the misses and the false alarms.")
    arguments = parser.parse_args()
    table = [row for corpus, texts in read(arguments.folder) for row in rows(corpus, texts, arguments.show)]
    print_table(("Corpus", "Class", "Recall", "Precision"), table)
