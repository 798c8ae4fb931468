"""How good some answers were, against their labels."""

from collections import Counter
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from adjudge.reports import Band, Confusion, Quality

BOUNDS = (0.005, 0.01, 0.015, 0.02, 0.03, 0.04, 0.05, 0.075, 0.1, 0.125, 0.15, 0.2)
BANDS = 10


def quality(
    sureness: Sequence[float], chosen: Sequence[str], truth: Sequence[str], confusions: int = 10
) -> Quality:
    """A sureness below zero marks a case that no threshold would accept."""
    sure = np.array(sureness, float)
    right = np.array([a == b for a, b in zip(chosen, truth, strict=True)], bool)
    bands = calibration(sure[sure >= 0], right[sure >= 0])
    mistakes = Counter((t, c) for t, c in zip(truth, chosen, strict=True) if c and t != c)
    gaps = sum(each.cases * abs(each.probability - each.right) for each in bands)
    return Quality(
        cases=len(sure),
        accuracy=right.sum() / max(1, len(right)),
        trade_off={f"{bound:g}": round(share_within(sure, right, bound), 4) for bound in BOUNDS},
        calibration=bands,
        calibration_error=gaps / max(1, (sure >= 0).sum()),
        confusions=[
            Confusion(truth=t, chosen=c, cases=n) for (t, c), n in mistakes.most_common(confusions)
        ],
    )


def calibration(sureness: NDArray[Any], right: NDArray[Any]) -> list[Band]:
    band_of = np.searchsorted(np.linspace(0, 1, BANDS + 1)[1:-1], sureness)
    inside = (band_of == band for band in np.unique(band_of))
    return [
        Band(cases=each.sum(), probability=sureness[each].mean(), right=right[each].mean())
        for each in inside
    ]


def share_within(sureness: NDArray[Any], right: NDArray[Any], bound: float) -> float:
    """An estimate, not a proof: the largest share that one threshold accepts within the bound."""
    order = np.argsort(-sureness, kind="stable")[: (sureness >= 0).sum()]
    within = np.cumsum(~right[order]) <= bound * np.arange(1, len(order) + 1)
    within &= np.diff(sureness[order], append=-1) != 0  # no threshold parts equal cases
    return float(np.flatnonzero(within)[-1] + 1) / len(sureness) if within.any() else 0.0
