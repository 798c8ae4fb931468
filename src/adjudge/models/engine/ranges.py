"""The measured range of each dense layer's input, for the models that can run in int8.

`benchmarks/ranges.py` writes them. A model has a file only if its answers were checked in int8.
"""

import os
from pathlib import Path

import xxhash

FOLDER = Path(__file__).with_name("measured")
_SAMPLE_BYTES = 2**20


def path_for(weights: Path) -> Path:
    """Named by the weights' last megabyte: a copy matches, and a fine-tuned model does not."""
    with weights.open("rb") as file:
        size = file.seek(0, os.SEEK_END)
        file.seek(max(0, size - _SAMPLE_BYTES))
        return FOLDER / f"{xxhash.xxh3_64_hexdigest(file.read(), seed=size)}.npz"
