"""Times learning against SetFit, and a learned verdict against sentence-transformers, in one run.

python benchmarks/learned_speed.py DATA [--setfit-steps N]

SetFit's default schedule takes hours on a small CPU. With --setfit-steps it stops early, and its
time for the whole schedule is extrapolated; 0 leaves it out.
"""

import argparse
import http.client
import json
import math
import statistics
import tempfile
import time
from urllib.parse import urlsplit

import common
from sentence_transformers import SentenceTransformer

from adjudge import Adjudge, Case, LabelledCase
from adjudge.models.settings import LocalSettings

ENCODER = LocalSettings().embedder
ROUNDS, PER_ROUND = 6, 100


def teach(judge, name, rows):
    started = time.perf_counter()
    judge.add_labels(name, [LabelledCase(input=r["state"], expected=r["expected"]) for r in rows])
    judge.learn(name)
    return time.perf_counter() - started


def setfit(train, test, steps, folder):
    from datasets import Dataset
    from setfit import SetFitModel, Trainer, TrainingArguments
    from setfit.sampler import ContrastiveDataset

    names = sorted({row["expected"]["intent"] for row in train})
    texts = [row["state"] for row in train]
    labels = [names.index(row["expected"]["intent"]) for row in train]
    settings = TrainingArguments(
        output_dir=folder,
        max_steps=steps,
        report_to="none",
        save_strategy="no",
        show_progress_bar=False,
    )
    whole = math.ceil(len(ContrastiveDataset(texts, labels, False)) / settings.embedding_batch_size)
    model = SetFitModel.from_pretrained(ENCODER)
    trainer = Trainer(model, settings, Dataset.from_dict({"text": texts, "label": labels}))
    started = time.perf_counter()
    trainer.train()
    seconds = time.perf_counter() - started
    predicted = model.predict([row["state"] for row in test])
    right = [names[p] == row["expected"]["intent"] for p, row in zip(predicted, test, strict=True)]
    ran = whole if steps < 0 else steps
    return (
        f"SetFit, {ran:,} of its {whole:,} steps",
        seconds,
        seconds * whole / ran,
        statistics.mean(right),
    )


def latencies(contenders, texts):
    """Taking turns, and leaving out each one's first round."""
    times = {name: [] for name in contenders}
    for turn in range(ROUNDS):
        for name, run in contenders.items():
            time.sleep(0.2)
            for text in texts[turn * PER_ROUND : (turn + 1) * PER_ROUND]:
                started = time.perf_counter()
                run(text)
                times[name].append((time.perf_counter() - started) * 1000)
    return {name: statistics.quantiles(each[PER_ROUND:], n=20) for name, each in times.items()}


def over_http(url, name):
    connection = http.client.HTTPConnection(urlsplit(url).netloc)

    def run(text):
        body = json.dumps({"decision": name, "input": text, "case_id": text}).encode()
        connection.request("POST", "/decide", body)
        assert json.load(connection.getresponse())["model"] == "learned"

    return run


def main(options, folder):
    common.print_machine("sentence-transformers", "setfit", "torch")
    train, test = (common.rows(options.data, "banking77", split) for split in ("train", "test"))
    texts = [row["state"] for row in test]
    for name in ("few", "all"):
        asked = common.questions(options.data, "banking77")
        common.write_decision(folder, name, asked, accept={"min_probability": 0.9})
    with Adjudge(folder) as judge:
        few = common.shots(train, 10)
        seconds = teach(judge, "few", few)
        verdicts = judge.decide_many("few", [Case(input=text) for text in texts])
        right = [v.chosen == r["expected"]["intent"] for v, r in zip(verdicts, test, strict=True)]
        results = [("Adjudge", seconds, seconds, statistics.mean(right))]
        teach(judge, "all", train)
        encoder = SentenceTransformer(ENCODER, device="cpu")
        with common.serving(folder) as url:
            contenders = {
                "sentence-transformers, encoding alone": encoder.encode,
                f"`POST /decide`, {len(few):,} labels": over_http(url, "few"),
                f"`POST /decide`, {len(train):,} labels": over_http(url, "all"),
                f"`decide` in Python, {len(train):,} labels": lambda text: judge.decide(
                    "all", text
                ),
            }
            measured = latencies(contenders, texts)
    common.print_header("One text", "Median ms", "95th percentile")
    for name, twentieths in measured.items():
        common.print_row(name, f"{twentieths[9]:.2f}", f"{twentieths[18]:.2f}")
    if options.setfit_steps:
        results.append(setfit(few, test, options.setfit_steps, folder))
    print()
    common.print_header("10 labels a class", "Seconds run", "Seconds for all of it", "Accuracy")
    for name, ran, whole, accuracy in results:
        common.print_row(name, f"{ran:.1f}", f"{whole:,.0f}", f"{accuracy:.3f}")


parser = argparse.ArgumentParser()
parser.add_argument("data")
parser.add_argument("--setfit-steps", type=int, default=-1)
with tempfile.TemporaryDirectory() as scratch:
    main(parser.parse_args(), scratch)
