"""A graph whose dense layers multiply 8-bit integers, which CPUs do twice as fast as bf16.

Each channel of a layer's input has its own step, from the range measured for it (`ranges.py`). A
few channels reach a hundred times as far as the rest, and one byte for all of that would drown the
others. Such a channel is repeated, and each copy carries one slice of its range.
"""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from adjudge.models.engine.graph import Array, Graph

_TOP = 255
_GELU_FLOOR = -0.17
# Copies, as a share of a layer's channels. Only the feed-forward layers have such outliers.
_COPIES_GOING_UP, _COPIES_GOING_DOWN = 1 / 24, 1 / 48
# A channel that matters little can afford a wider range than was seen: this power of the slack.
_HEADROOM = 0.6


class _Slices(NamedTuple):
    """One entry for each byte of a layer's input."""

    channel: Array
    order: Array  # among its channel's slices
    start: Array
    step: Array


class Int8Graph(Graph):
    def __init__(self, weights: Mapping[str, Array], ranges: Mapping[str, Array], **sizes: Any):
        """`ranges` has, by layer, the lowest, highest and mean input. Other layers stay floats."""
        super().__init__(weights, **sizes)
        self._ranges = {name: each.astype(np.float32) for name, each in ranges.items()}
        self._as_bytes: dict[str, tuple[str, _Slices]] = {}

    def dense(self, x: str, name: str, scale: float = 1.0) -> str:
        if name not in self._ranges:
            return super().dense(x, name, scale)
        if x not in self._as_bytes:  # queries, keys and values share theirs
            slices = self._slices(name, 0)
            self._as_bytes[x] = self._round(x, slices), slices
        return self._multiply(*self._as_bytes[x], name, scale=scale)

    def feed_forward(self, x: str, up: str, down: str, norm: str) -> str:
        if down not in self._ranges:
            return super().feed_forward(x, up, down, norm)
        going_up = self._slices(up, _COPIES_GOING_UP)
        going_down = self._slices(down, _COPIES_GOING_DOWN, floor=_GELU_FLOOR)
        copies = self.op("Gather", x, going_up.channel[self.hidden :], axis=1)
        rounded = self._round(self.op("Concat", x, copies, axis=1), going_up)
        # The second layer's copies are extra columns of the first, so they cost no pass.
        wide = self.op("Gelu", self._multiply(rounded, going_up, up, columns=going_down.channel))
        rounded = self._quantise(self.op("Add", wide, -going_down.start), going_down.step)
        return self.norm(self.op("Add", self._multiply(rounded, going_down, down), x), norm)

    def _slices(self, name: str, copies: float, floor: float | None = None) -> _Slices:
        lowest, highest, _ = self._ranges[name]
        width = highest - lowest + 1e-4
        effect = width * (np.linalg.norm(self.weight(f"{name}.weight"), axis=0) + 1e-9)
        count = np.ones(len(width), int)
        for _ in range(round(copies * len(width))):
            count[np.argmax(effect / count)] += 1
        width *= np.maximum(1, np.quantile(effect / count, 0.99) / effect) ** _HEADROOM
        step = width / count / _TOP
        start = (lowest + highest - width) / 2 if floor is None else floor
        start = np.floor(start / step) * step  # so that zero is exact
        every = np.arange(len(count))
        channel = np.concatenate([every, np.repeat(every, count - 1)])
        order = np.concatenate([every * 0, *(np.arange(1, each) for each in count)])
        start, step = start[channel] + order * _TOP * step[channel], step[channel]
        return _Slices(channel, order, start.astype(np.float32), step.astype(np.float32))

    def _round(self, x: str, slices: _Slices) -> str:
        in_steps = self.op("Add", self.op("Mul", x, 1 / slices.step), -slices.start / slices.step)
        # Max changes nothing. It stops OpenVINO from choosing a kernel that is five times slower.
        return self._quantise(self.op("Max", in_steps, _float(-1)), _float(1))

    def _quantise(self, x: str, step: Array) -> str:
        whole = self.op("QuantizeLinear", x, step, np.zeros(step.shape, np.uint8), axis=1)
        return self.op("DequantizeLinear", whole, _float(1), np.array(0, np.uint8))

    def _multiply(
        self, x: str, slices: _Slices, name: str, *, scale: float = 1.0, columns: Any = slice(None)
    ) -> str:
        weight, bias = (self.weight(f"{name}.{part}")[columns] * scale for part in _PARTS)
        per_step = weight.T[slices.channel] * slices.step[:, None]
        unit = np.abs(per_step).max(axis=0) / 126 + 1e-20
        per_step /= unit
        # Each copy makes up for the rounding of those before it.
        order = slices.order[:, None].astype(np.float32)
        whole = np.round(per_step * (order + 1)) - np.round(per_step * order)
        # The bias is set so that the mean input gives exactly its true output.
        mean = self._ranges[name][2]
        mean_bytes = ((mean[slices.channel] - slices.start) / slices.step).clip(0, _TOP)
        bias += weight @ mean.astype(float) - mean_bytes.astype(float) @ whole * unit
        restored = self.op("DequantizeLinear", whole.astype(np.int8), unit, axis=1)
        return self.op("Add", self.op("MatMul", x, restored), bias)


_PARTS = ("weight", "bias")


def _float(value: float) -> Array:
    return np.array(value, np.float32)
