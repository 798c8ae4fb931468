"""Intervals and paired tests."""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from pydantic import BaseModel
from scipy.special import bdtr, betaincinv

RISK = 0.05
SHUFFLES, SHUFFLES_AT_ONCE = 10_000, 100


class Rate(BaseModel):
    """With its exact (Clopper-Pearson) 95% interval."""

    count: int
    of: int
    value: float | None
    low: float
    high: float


def rate(count: int, of: int) -> Rate:
    return Rate(
        count=count,
        of=of,
        value=count / of if of else None,
        low=betaincinv(count, of - count + 1, RISK / 2) if count else 0.0,
        high=betaincinv(count + 1, of - count, 1 - RISK / 2) if count < of else 1.0,
    )


def mcnemar(only_one: int, only_other: int) -> float:
    """The exact two-sided p-value, from the cases on which two paths differ."""
    differing = only_one + only_other
    return (
        min(1.0, 2 * float(bdtr(min(only_one, only_other), differing, 0.5))) if differing else 1.0
    )


def paired_ratio_test(one: NDArray[Any], other: NDArray[Any]) -> float:
    """Each has a row for each case: what was spent, and 1 if it was a success.

    The p-value of their difference in spend per success, from swapping the paths' results on random
    cases. The ratios are cross-multiplied, so that a path with no success can be compared too.
    """

    def gap(shift: NDArray[Any]) -> NDArray[Any]:
        a, b = one.sum(axis=0) - shift, other.sum(axis=0) + shift
        return np.asarray(np.abs(a[..., 0] * b[..., 1] - b[..., 0] * a[..., 1]))

    seen, lot, as_large = gap(np.zeros(2)) * (1 - 1e-9), np.random.default_rng(0), 0
    for _ in range(SHUFFLES // SHUFFLES_AT_ONCE):
        swapped = lot.integers(0, 2, (SHUFFLES_AT_ONCE, len(one)), dtype=np.uint8)
        as_large += int((gap(swapped @ (one - other)) >= seen).sum())
    return (as_large + 1) / (SHUFFLES + 1)
