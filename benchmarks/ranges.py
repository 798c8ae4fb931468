"""Measures the range of each dense layer's input in the default models, for their int8 graphs.

python benchmarks/ranges.py

It reads model-labelled tuning cases and `range_samples.txt`, and no labels. Afterwards, check the
answers with `precision.py`, and raise METHOD in `models/local.py`.
"""

import json
import random
import tempfile
from pathlib import Path

import numpy as np

from adjudge.models.engine import architectures, ranges, runtime
from adjudge.models.engine.encoders import Embedder, Entailment, windows
from adjudge.models.engine.files import WEIGHTS
from adjudge.models.engine.graph import Graph
from adjudge.models.engine.packing import batches, pack
from adjudge.models.settings import LocalSettings

HERE = Path(__file__).parent
PER_FILE, CHARACTERS = 40, 1200
CLAIMS = (
    *("The customer is angry.", "It is urgent.", "Positive.", "It could destroy data."),
    *("The user is asking for a reminder.", "This text is about science or history."),
)
draws = random.Random(0)


class Watched(Graph):
    """Gives the input of every dense layer, in place of its usual outputs."""

    def __init__(self, *arguments, **sizes):
        super().__init__(*arguments, **sizes)
        self.inputs = {}

    def dense(self, x, name, scale=1.0):
        self.inputs[name] = x
        return super().dense(x, name, scale)

    def save(self, outputs, path):
        self.distinct = list(dict.fromkeys(self.inputs.values()))
        super().save({f"input_{index}": x for index, x in enumerate(self.distinct)}, path)


def strings(value):
    if isinstance(value, str):
        yield value[:CHARACTERS]
    elif isinstance(value, dict | list):
        for each in value.values() if isinstance(value, dict) else value:
            yield from strings(each)


def corpus():
    texts = [line.replace("\\n", "\n") for line in lines(HERE / "range_samples.txt")]
    for path in sorted(HERE.glob("*/*tuning.jsonl")):
        found = sorted({s for line in lines(path) for s in strings(json.loads(line)) if " " in s})
        count = PER_FILE * (10 if path.parent.name == "question_cases" else 1)
        texts += draws.sample(found, min(len(found), count))
    return texts


def lines(path):
    return path.read_text("utf-8").strip().split("\n")


def claim_about(text, texts):
    """As often related to the text as not."""
    words = draws.choice([text, draws.choice(texts)]).split()
    topic = f"This text is about {draws.choice(words)[:30]}."
    return draws.choice([draws.choice(CLAIMS), topic, " ".join(words[:12])])


def measure(model, framed):
    weights = model.files.folder / WEIGHTS
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        graph = architectures.write(
            model.files.config, weights, folder, classify=model.classifies, writer=Watched
        )
        session = runtime.load(folder / "graph.onnx", model.runtime, None)
        words = np.load(folder / "words.npy")
        seen = {x: [] for x in graph.distinct}
        for batch in batches(framed):
            inputs = pack([framed[i] for i in batch], words, graph.heads, session.inputs)
            for x, rows in zip(graph.distinct, session.run(inputs), strict=True):
                if len(rows) > len(batch):  # layers that see one token a text gain nothing
                    seen[x].append([rows.min(axis=0), rows.max(axis=0), rows.sum(axis=0)])
    tokens = sum(len(each.ids) for each in framed)
    found = {}
    for name, x in graph.inputs.items():
        if seen[x]:
            lowest, highest, total = np.array(seen[x]).transpose(1, 0, 2)
            found[name] = np.float16([lowest.min(0), highest.max(0), total.sum(0) / tokens])
    np.savez_compressed(ranges.path_for(weights), **found)
    print(f"{model.files.source}: {len(found)} layers, over {tokens:,} tokens")


settings, texts = LocalSettings(), corpus()
floats = runtime.FAST if runtime.best_runtime() == runtime.FASTEST else runtime.PORTABLE
judge = Entailment.shared(settings.model, floats)
pairs = (judge.pairs(judge.tokenize(t), judge.tokenize(claim_about(t, texts))) for t in texts)
measure(judge, [each[0] for each in pairs])
embedder = Embedder.shared(settings.embedder, floats)
measure(embedder, [embedder.frame(windows(embedder.tokenize(t), embedder.room)[0]) for t in texts])
