"""The test behind a certificate. docs/certificates.md states its guarantee and assumptions.

Thresholds and their order come from training cases alone. The reserved cases then meet exact
binomial tests, from the strictest threshold to the loosest (Learn then Test, Angelopoulos et al.
2021). A test that passes hands its share of the risk to the next one, and one that fails loses it
(the fallback procedure, Wiens 2003).
"""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.special import bdtr, expit

from adjudge.learning.calibration import fit_logistic

NEVER = -1.0  # the sureness of a case that no threshold accepts
LOOSEST = 0.5  # an answer that is more likely wrong than right always goes to a person
SHARES = np.linspace(0.04, 1, 49)  # of the training cases that each threshold would accept
FEW_CASES = 30
# With no training cases to place them, the thresholds are plain probabilities.
_BLIND = {0.99: 0, 0.97: 0, 0.95: 0.3, 0.9: 0, 0.85: 0, 0.8: 0.35, 0.7: 0, 0.6: 0, LOOSEST: 0.35}
_GIVES_UP_ON_AN_OUTCOME = 0.07


@dataclass(frozen=True)
class Trial:
    """How a frozen model did on labelled cases that it was not trained on."""

    sureness: NDArray[Any]
    chosen: NDArray[Any]
    truth: NDArray[Any]
    repeats: NDArray[np.bool_] | None = None  # the cases whose state an earlier one had too

    def only(self, cases: NDArray[np.bool_]) -> "Trial":
        return Trial(self.sureness[cases], self.chosen[cases], self.truth[cases])

    @property
    def surest_first(self) -> NDArray[Any]:
        """The indices of the cases that some threshold would accept."""
        return np.argsort(-self.sureness, kind="stable")[: (self.sureness > NEVER).sum()]

    @property
    def wrong(self) -> NDArray[np.bool_]:
        return np.asarray(self.chosen != self.truth)


@dataclass(frozen=True)
class Bounds:
    max_error: float
    max_miss: Mapping[str, float] = field(default_factory=dict)
    same_labeller: bool = False  # of the training cases and the reserved ones


class Result(NamedTuple):
    threshold: float
    accepted: int
    errors: int
    objection: str | None  # why it cannot be certified


def plan(rehearsal: Trial, size: int, bounds: Bounds, risk: float) -> dict[float, float]:
    """Thresholds, strictest first, each with the share of the risk that starts there."""
    order = rehearsal.surest_first
    if len(order) < FEW_CASES:
        return {float(threshold): share for threshold, share in _BLIND.items()}
    thresholds, power = _starts(rehearsal, size, bounds, risk)
    # The middle of the best starts, in case the training cases are easier than the reserved ones.
    start = int(np.median(np.flatnonzero(power >= power.max() - 0.01))) if power.any() else -1
    tested = thresholds[start:].clip(LOOSEST).tolist()
    return dict.fromkeys(tested, 0.0) | {tested[0]: 1.0}


def chance(rehearsal: Trial, size: int, bounds: Bounds, risk: float) -> float:
    """That the first test would pass."""
    enough = len(rehearsal.surest_first) >= FEW_CASES
    return float(_starts(rehearsal, size, bounds, risk)[1].max()) if enough else 0.0


def _starts(
    rehearsal: Trial, size: int, bounds: Bounds, risk: float
) -> tuple[NDArray[Any], NDArray[Any]]:
    """Thresholds, strictest first, and the chance that each would pass."""
    order = rehearsal.surest_first
    counts = np.ceil(SHARES * len(order)).astype(int).clip(1, len(order))
    thresholds = np.append(rehearsal.sureness[order][counts[:-1] - 1], 0.0)
    rates = _expected_errors(rehearsal.wrong[order], bounds)[counts - 1]
    shares = counts / len(rehearsal.sureness)
    power = np.array(
        [
            _power(size, s, rate, bounds.max_error, risk)
            for s, rate in zip(shares, rates, strict=True)
        ]
    )
    return thresholds, power


def _expected_errors(wrong: NDArray[Any], bounds: Bounds) -> NDArray[Any]:
    """The error rate to expect among the surest 1, 2, 3... cases."""
    # A smooth curve, since the start must not follow the luck of a few training errors.
    place = (np.arange(len(wrong)) + 0.5) / len(wrong)
    terms = np.array([place, np.ones(len(place))]).T
    each = expit(terms @ fit_logistic(terms, wrong.astype(float)))
    rates = np.cumsum(each) / np.arange(1, len(wrong) + 1)
    if bounds.same_labeller:
        return np.asarray(rates)
    # Errors among the very surest cases are mostly wrong labels, which audits will not share.
    return np.asarray(rates - max(0.0, rates[len(rates) // 4] - bounds.max_error / 2))


def _power(size: int, share: float, rate: float, bound: float, risk: float) -> float:
    """The chance of passing, over the number of cases that the threshold may turn out to accept."""
    spread = (2 * size * share * (1 - share)) ** 0.5
    chances = []
    for cases in (size * share + spread * np.linspace(-1.5, 1.5, 7)).clip(0, size).astype(int):
        allowed = (bdtr(np.arange(math.ceil(cases * bound)), cases, bound) <= risk).sum() - 1
        chances.append(bdtr(allowed, cases, max(rate, 0.0)) if allowed >= 0 else 0.0)
    return float(np.mean(chances))


def certify(trial: Trial, planned: Mapping[float, float], bounds: Bounds, risk: float) -> Result:
    """The loosest threshold that passes or, if none does, the first that failed."""
    results, carried = [], 0.0
    for threshold, share in planned.items():
        if carried + share:
            results.append(_test(trial, threshold, bounds, (carried + share) * risk))
            carried = 0.0 if results[-1].objection else carried + share
    return next((each for each in reversed(results) if not each.objection), results[0])


def _test(trial: Trial, threshold: float, bounds: Bounds, risk: float) -> Result:
    accepted = trial.sureness >= threshold
    wrong = accepted & trial.wrong
    count, errors = int(accepted.sum()), int(wrong.sum())
    objection = _objection(trial, wrong, count, bounds, risk)
    # Repeats may be true to the traffic or mere copies, so it has to pass either way.
    if not objection and trial.repeats is not None and trial.repeats.any():
        objection = _test(trial.only(~trial.repeats), threshold, bounds, risk).objection
    return Result(threshold, count, errors, objection)


def _objection(
    trial: Trial, wrong: NDArray[np.bool_], accepted: int, bounds: Bounds, risk: float
) -> str | None:
    """Every bound must pass, so each can be tested at the full risk."""
    errors = int(wrong.sum())
    if bdtr(errors, accepted, bounds.max_error) > risk:
        return (
            f"{errors} wrong among the {accepted} surest audited cases does not prove an error "
            f"rate within {bounds.max_error:g}"
        )
    for outcome in sorted({*bounds.max_miss, *trial.truth[wrong].tolist()} - {""}):
        cases = trial.truth == outcome
        total, missed = int(cases.sum()), int(wrong[cases].sum())
        found = f"it missed {missed} of {total} audited cases of {outcome!r}"
        if outcome in bounds.max_miss and bdtr(missed, total, bounds.max_miss[outcome]) > risk:
            return f"{found}, which does not prove a rate within {bounds.max_miss[outcome]:g}"
        # Where 3% of cases are harmful, "always allow" is wrong less than 5% of the time.
        if missed and bdtr(total - missed, total, 0.5) <= _GIVES_UP_ON_AN_OUTCOME:
            return found
    return None


def refutes(trial: Trial, fresh: NDArray[np.bool_], threshold: float, bounds: Bounds) -> bool:
    """Whether all the cases are now over a bound, or the fresh ones are beyond doubt."""
    accepted = trial.sureness >= threshold
    groups = [(accepted, bounds.max_error)]
    groups += [(trial.truth == outcome, bound) for outcome, bound in bounds.max_miss.items()]
    for cases, bound in groups:
        wrong = cases & accepted & trial.wrong
        total = int((cases & fresh).sum())
        right = total - int((wrong & fresh).sum())
        if wrong.sum() > bound * cases.sum() or bdtr(right, total, 1 - bound) < 0.005:
            return True
    return False
