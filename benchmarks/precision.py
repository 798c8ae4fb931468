"""How far this CPU's fast runtime is from fp32: in the graph, and in the answers that callers get.

python benchmarks/precision.py DATA
"""

import sys
import tempfile
from pathlib import Path

import common
import numpy as np

from adjudge import Adjudge
from adjudge.models.engine.encoders import Entailment
from adjudge.models.engine.runtime import PORTABLE, best_runtime
from adjudge.models.settings import LocalSettings

SETS = ("banking77", "climate_fever", "sst5", "trec", "tweet_emotion", "tweet_offensive")
TOPICS = ("science", "politics", "health", "weather", "history")


def graph(data, runtime):
    model = Entailment.shared(LocalSettings().model, runtime)
    texts = [row["state"]["evidence"] for row in common.rows(data, "climate_fever", "train")[:60]]
    claims = [model.tokenize(f"This text is about {topic}.") for topic in TOPICS]
    pairs = [model.frame(model.tokenize(text), claim) for text in texts for claim in claims]
    return list(1 / (1 + np.exp(-model.log_odds(pairs))))


def answers(data, judge, model):
    return [
        list(answer.distribution.values())
        for name in SETS
        for row in common.rows(data, name, "test")[:50]
        for answer in judge.ask(row["state"], common.questions(data, name), model=model).values()
    ]


def report(name, fast, exact):
    gaps = np.array([np.abs(np.subtract(*pair)).max() for pair in zip(fast, exact, strict=True)])
    common.print_row(name, len(gaps), f"{gaps.mean():.4f}", f"{gaps.max():.3f}", sum(gaps > 0.02))


data = sys.argv[1]
common.print_header(f"{best_runtime()} against fp32", "Count", "Mean gap", "Largest", "Over 0.02")
report(
    "Pairs: scientific sentences, five topics", graph(data, best_runtime()), graph(data, PORTABLE)
)
with tempfile.TemporaryDirectory() as folder:
    Path(folder, "adjudge.yaml").write_text(f"models: {{exact: {{runtime: {PORTABLE}}}}}")
    with Adjudge(folder) as judge:
        report("Answers", answers(data, judge, "local"), answers(data, judge, "exact"))
