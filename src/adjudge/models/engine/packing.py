"""Lays out tokenised texts as the graph's inputs (see `graph.py`)."""

from collections.abc import Callable, Collection, Iterator, Sequence
from itertools import chain
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

MAX_TOKENS = 512
MASKED = -1e4
# Past this, activations leave the CPU's cache and a larger batch is no faster.
BATCH_TOKENS = 1024
# Attention is padded to whole vector registers. Its sums then run in the same order whatever else
# is in the batch; otherwise bf16's rounding makes an answer depend on its neighbours.
REGISTER = 16


class Tokens(NamedTuple):
    ids: list[int]
    second_from: int = MAX_TOKENS  # where a pair's second segment starts


def padded_length(length: int) -> int:
    return -(-length // REGISTER) * REGISTER


def batches(texts: Sequence[Tokens], most: int = BATCH_TOKENS) -> Iterator[list[int]]:
    """Group the texts' indices by length, since attention pads to the longest of a batch."""
    batch: list[int] = []
    total = 0
    for index in sorted(range(len(texts)), key=lambda each: len(texts[each].ids)):
        length = len(texts[index].ids)
        padding = length * len(batch) - total
        if batch and (total + length > most or padding > BATCH_TOKENS // 2):
            yield batch
            batch, total = [], 0
        batch.append(index)
        total += length
    if batch:
        yield batch


def pack(
    texts: Sequence[Tokens],
    words: NDArray[Any],
    heads: int,
    wanted: Collection[str],
    row_step: int = 1,
) -> dict[str, NDArray[Any]]:
    lengths = np.array([len(text.ids) for text in texts], np.int32)
    ends = np.cumsum(lengths, dtype=np.int32)
    starts = ends - lengths
    steps = np.arange(padded_length(lengths.max()), dtype=np.int32)
    real = steps < lengths[:, None]
    cells = np.flatnonzero(real).astype(np.int32)
    # Spare rows, which nothing reads: a runtime writes new kernels for each new number of rows.
    rows = np.minimum(np.arange(-(-len(cells) // row_step) * row_step), len(cells) - 1)
    cells = cells[rows]
    positions = cells % len(steps)
    head = np.arange(heads, dtype=np.int32)
    # Padding repeats a text's last token; the mask hides it.
    slots = np.minimum(starts[:, None] + steps, ends[:, None] - 1)
    ids = np.fromiter(chain.from_iterable(text.ids for text in texts), np.intp)
    inputs: dict[str, Callable[[], NDArray[Any]]] = {
        "words": lambda: words[ids[rows]].astype(np.float32, copy=False),
        "positions": lambda: positions,
        "segments": lambda: (
            positions >= np.repeat([text.second_from for text in texts], lengths)[rows]
        ).astype(np.int32),
        "spread": lambda: slots * heads + head[:, None, None],
        "collect": lambda: cells[:, None] + head * real.size,
        "mask": lambda: np.where(real, np.float32(0), np.float32(MASKED))[None, :, None, :],
        "firsts": lambda: starts,
        "lasts": lambda: ends - 1,
        "previous": lambda: np.where(steps == 0, ends[:, None] - 1, slots - 1)[real][rows],
    }
    return {name: inputs[name]() for name in wanted}
