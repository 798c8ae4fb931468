"""How well questions about two fields are recognised; `--fit` first refits the weights that do it.

python benchmarks/wordings.py [--fit]

The wordings, in `question_cases`, are model-labelled. The held-out ones were written without sight
of the code.
"""

import argparse
from collections import Counter
from itertools import product
from pathlib import Path

import common
import numpy as np
from pydantic import TypeAdapter

from adjudge.models import relations
from adjudge.models.comparing import HOLDS, Kind
from adjudge.models.cues import Wording, sense_cues
from adjudge.questions import Noul, Question

KINDS = ["other", *(kind.name.lower() for kind in Kind)]
SENSES = ["holds", "fails", "opposed", "open", "partly"]
FEWEST_USES, LEAST_WEIGHT = 2, 0.03
FORMS = [
    ("support", "Does {source} {verb} {claim}?", "support, entail, imply, confirm, back up"),
    ("support", "Does {claim} {verb} {source}?", "follow from, agree with, stick to"),
    ("support", "Is {claim} {verb} {source}?", "supported by, backed by, grounded in, faithful to"),
    ("relevant", "Does {source} {verb} {claim}?", "answer, address"),
    ("relevant", "Is {source} {verb} {claim}?", "relevant to, useful for"),
    ("same", "Is {claim} {verb} {source}?", "a duplicate of, a paraphrase of, equivalent to"),
]
NAMES = [("a", "b"), ("b", "a"), ("source", "claim"), ("claim", "source")]
QUESTION = TypeAdapter(Question)


def read(split):
    rows = common.rows(Path(__file__).parent, "question_cases", f"wordings_{split}")
    return [row | {"question": QUESTION.validate_python(row["question"])} for row in rows]


def linear(name, examples, strength):
    from sklearn.feature_extraction import DictVectorizer
    from sklearn.linear_model import LogisticRegression

    uses = Counter(cue for cues, _ in examples for cue in cues)
    columns = DictVectorizer()
    x = columns.fit_transform(
        [{cue: v for cue, v in cues.items() if uses[cue] >= FEWEST_USES} for cues, _ in examples]
    )
    model = LogisticRegression(C=strength, fit_intercept=False, max_iter=1000)
    weights = model.fit(x, [label for _, label in examples]).coef_.T
    kept = np.abs(weights).max(axis=1) > LEAST_WEIGHT
    cues = "\n".join(np.array(columns.feature_names_)[kept])
    return {
        name: weights[kept].astype(np.float16),
        f"{name}.cues": np.frombuffer(cues.encode(), np.uint8),
    }


def plain_rows():
    """Each voice, denied or not, so that grammar outweighs the fields' names."""
    for (kind, form, verbs), (source, claim), no in product(FORMS, NAMES, ("", "not ")):
        for verb in verbs.split(", "):
            asked = form.format(source=f"`{source}`", claim=f"`{claim}`", verb=no + verb)
            yield {
                "question": Noul(instructions=asked),
                "fields": [source, claim],
                "kind": kind,
                "claim": claim,
                "senses": ["fails" if no else "holds"],
            }


def sense_examples(row, wording):
    senses = [SENSES.index(each) for each in row["senses"]]
    if wording.type == "noul":
        return [(wording.yes_cues(), senses[0])]
    if wording.type == "score" and (step := relations.rise(wording)):
        return [(wording.yes_cues(), senses[::step][1])]
    described = zip(wording.descriptions, senses, strict=False)
    alone = [(sense_cues(t, "option"), sense) for t, sense in described if t.says_something]
    return alone + [
        (wording.yes_cues() if side else sense_cues(text, "option"), sense)
        for text, sense in zip(wording.outcomes, senses, strict=True)
        if (side := relations.side(text)) is not False
    ]


def claim_examples(row, wording):
    cues = {path: wording.claim_cues(path, row["kind"].upper()) for path in row["fields"]}
    claim = cues.pop(row["claim"])
    for other in cues.values() if row["kind"] != "same" else ():
        lead = {cue: claim.get(cue, 0) - other.get(cue, 0) for cue in claim | other}
        yield lead, 1
        yield {cue: -value for cue, value in lead.items()}, 0


def fit(rows):
    worded = [(row, Wording(row["question"], row["fields"])) for row in [*rows, *plain_rows()]]
    kinds = [(wording.kind_cues(), KINDS.index(row["kind"])) for row, wording in worded]
    pairs = [(row, wording) for row, wording in worded if row["kind"] != "other"]
    senses = [each for pair in pairs for each in sense_examples(*pair)]
    claims = [each for pair in pairs for each in claim_examples(*pair)]
    arrays = linear("kind", kinds, 1.5) | linear("sense", senses, 5) | linear("claim", claims, 1)
    np.savez_compressed(relations.WEIGHTS, **arrays)
    relations.fitted.cache_clear()


def reading(row):
    found = relations.relation(row["question"], dict.fromkeys(row["fields"], True))
    if not found:
        return "As one text"
    if found.kind.name.lower() != row["kind"]:
        return "As another kind"
    senses = found.senses[1:] if row["question"].type == "noul" else found.senses
    pairs = list(zip(senses, row["senses"], strict=True))
    if any(sense == HOLDS and wanted != "holds" for sense, wanted in pairs) or not any(
        (sense == HOLDS) == (wanted == "holds") for sense, wanted in pairs
    ):
        return "Reversed"
    is_placed = row["kind"] == "same" or found.fields.get(row["claim"])
    return "Rightly" if is_placed else "Fields swapped"


def report(rows):
    ways = ["Rightly", "As one text", "As another kind", "Reversed", "Fields swapped"]
    common.print_header("Kind", "Questions", *ways)
    for kind in KINDS:
        counts = Counter(reading(row) for row in rows if row["kind"] == kind)
        common.print_row(kind, counts.total(), *(counts[way] for way in ways))


if __name__ == "__main__":
    parser = argparse.ArgumentParser()
    parser.add_argument("--fit", action="store_true")
    if parser.parse_args().fit:
        fit(read("tuning"))
    report(read("held_out"))
