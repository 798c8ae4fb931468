"""The inputs on which the engine is compared with transformers. `record.py` writes its side."""

import json
import random
from pathlib import Path

import numpy as np
from safetensors.numpy import save_file
from tokenizers import Tokenizer, models, pre_tokenizers, processors

RECORDED = Path(__file__).with_name("recorded.json")

SENTENCES = [
    "I was billed twice for the March invoice.",
    "The app crashes whenever I open the settings page.",
    "Could you send a quote for forty seats?",
    "Honestly, the best service I have had in years!",
    "The parcel came soaked and the lamp inside is cracked.",
    "If this is not fixed by Friday my lawyer will be in touch.",
    "Die Lieferung ist leider immer noch nicht angekommen.",
    "注文した商品がまだ届いていません。",
    "order total: 1,249.50\ncurrency: EUR\nexpress: yes",
    "git push --force origin main && echo done",
    "It is fine, I suppose; neither good nor bad 🤷",
    "The committee met on Tuesday and postponed the vote until spring.",
    "Rain is expected across the north, clearing by the evening.",
    "She scored in the final minute to level the match.",
    "Please close my account and erase my data.",
    "All 42 tests pass, though the coverage dropped slightly.",
    "WIN a FREE phone!!! Click the link NOW",
    "The refund was cancelled.",
]
HYPOTHESES = [
    "This text is about billing.",
    "The customer is pleased.",
    "This is urgent.",
    "The customer threatens legal action.",
    "This text is about sport, the weather or politics.",
    "Something was damaged.",
    "The writer is unsure.",
    "This could destroy data.",
    "Negative.",
    "The customer wants help with a delivery that is late or has gone missing.",
]


def varied_pairs():
    """200 pairs, from one sentence to a full window."""
    rng = random.Random(0)
    lengths = [1] * 90 + [2, 3, 4, 6] * 18 + [10, 16] * 10 + [26, 34, 40] * 6
    return [(" ".join(rng.choices(SENTENCES, k=n)), rng.choice(HYPOTHESES)) for n in lengths]


WORDS = ["[PAD]", "[CLS]", "[SEP]", "[UNK]", *"abcdefghijklmnopqrstuvwxyz"]


def tiny_pairs():
    rng = random.Random(0)
    return [
        (" ".join(rng.choices(WORDS[4:], k=n)), " ".join(rng.choices(WORDS[4:], k=3)))
        for n in (1, 5, 17, 40, 300, 500)
    ]


def write_tiny_model(folder, config, shapes):
    """A model with seeded random weights, small enough to build in every test run."""
    folder.mkdir(parents=True, exist_ok=True)
    rng = np.random.RandomState(0)
    weights = {
        name: (rng.normal(0, 0.3, shape) + name.lower().endswith("norm.weight")).astype(np.float32)
        for name, shape in sorted(shapes.items())
    }
    save_file(weights, folder / "model.safetensors", metadata={"format": "pt"})
    (folder / "config.json").write_text(json.dumps(config))
    tokenizer = Tokenizer(models.WordLevel({word: i for i, word in enumerate(WORDS)}, "[UNK]"))
    tokenizer.pre_tokenizer = pre_tokenizers.Whitespace()
    tokenizer.post_processor = processors.BertProcessing(("[SEP]", 2), ("[CLS]", 1))
    tokenizer.save(str(folder / "tokenizer.json"))
    return tokenizer
