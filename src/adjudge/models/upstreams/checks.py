"""Checks the numbers in a reply. One that fails is never repaired into an answer."""

import math
from collections.abc import Sequence
from decimal import Decimal
from typing import Any

from adjudge.models.upstreams.failures import Passing

TOLERANCE = 0.02


def is_number(value: Any) -> bool:
    return type(value) in (int, float) and abs(value) < 1e300


def probability(value: Any) -> float:
    if not is_number(value) or not 0 <= value <= 1 + 1e-6:
        raise Passing("a probability is not a number from 0 to 1")
    return min(1.0, float(value))


def distribution(given: Any, names: Sequence[str], *, rounded: bool) -> list[float]:
    """In the order of `names`, and summing to 1. `rounded` allows for the digits printed."""
    if not isinstance(given, dict):
        raise Passing("an answer has no probabilities")
    if given.keys() != set(names):
        added, left_out = len(given.keys() - set(names)), len(set(names) - given.keys())
        raise Passing(f"an answer adds {added} options and leaves out {left_out}")
    values = [probability(given[name]) for name in names]
    total = math.fsum(values)
    if abs(total - 1) > TOLERANCE + 1e-9:
        step = _half_of_last_digit(values) if rounded else 0.0
        # Any value may have been rounded down, but a zero was not rounded up.
        if not total or not 1 - step * len(values) <= total <= 1 + step * sum(map(bool, values)):
            raise Passing(f"an answer's probabilities sum to {total:.3f}")
        # What rounding lost goes back to all options alike; scaling would inflate the top one.
        values = [value + max(0.0, 1 - total) / len(values) for value in values]
        total = math.fsum(values)
    return values if abs(total - 1) < 1e-12 else [value / total for value in values]


def _half_of_last_digit(values: Sequence[float]) -> float:
    digits = max(-int(Decimal(repr(value)).as_tuple().exponent) for value in values)
    return 0.5 * 10.0 ** -max(2, digits)
