"""Fits the few weights that turn leave-one-out scores into probabilities.

Each has a prior, which is what a head relies on while it has only a handful of labels.
"""

from collections.abc import Callable

import numpy as np
from scipy.optimize import minimize
from scipy.special import expit, log_softmax

from adjudge.learning.head import link_terms
from adjudge.models.engine.encoders import Floats

# Means and standard deviations, in the order of `link_terms` and `confidence_terms`.
_LINK_PRIOR = np.array([[3.0, 0.4, 1.0], [2.0, 0.5, 0.4]])
_CORRECTION_PRIOR = np.array([[2.0, 0.0, 1.0], [1.0, 0.003, 0.2]])
_CONFIDENCE_PRIOR = np.array([[1.0, 0.0, 0.0, 0.0], [0.2, 2.0, 1.0, 0.3]])


def fit_link(
    scores: Floats, targets: Floats, zero_shot: Floats | None = None, *, corrects: bool = False
) -> tuple[list[float], Floats]:
    """The weights, and each case's log loss under them.

    Scores that only correct the zero-shot answer lie about 0, so their logarithm means nothing.
    """
    terms = link_terms(scores, zero_shot)
    flat = terms.reshape(len(terms), -1)

    def logs(weights: Floats) -> Floats:
        return np.asarray(log_softmax((weights @ flat).reshape(scores.shape), axis=1))

    def loss(weights: Floats) -> tuple[float, Floats]:
        found = logs(weights)
        return -float((targets * found).sum()), flat @ (np.exp(found) - targets).ravel()

    # Never negative: with few labels, leaving one out counts against its own answer.
    prior = _CORRECTION_PRIOR if corrects else _LINK_PRIOR[:, : len(terms)]
    weights = _most_probable(loss, prior, lowest=0.0)
    return weights.tolist(), -(targets * logs(weights)).sum(axis=1)


def fit_confidence(terms: Floats, right: Floats) -> list[float]:
    return list(fit_logistic(terms, right, _CONFIDENCE_PRIOR).tolist())


def fit_logistic(terms: Floats, right: Floats, prior: Floats | None = None) -> Floats:
    def loss(weights: Floats) -> tuple[float, Floats]:
        odds = terms @ weights
        return float((np.logaddexp(0, odds) - right * odds).sum()), terms.T @ (expit(odds) - right)

    vague = np.array([[0.0], [10.0]]).repeat(terms.shape[1], axis=1)
    return _most_probable(loss, vague if prior is None else prior, lowest=None)


def _most_probable(
    loss: Callable[[Floats], tuple[float, Floats]], prior: Floats, lowest: float | None
) -> Floats:
    mean, spread = prior

    def objective(weights: Floats) -> tuple[float, Floats]:
        value, gradient = loss(weights)
        distance = (weights - mean) / spread
        return value + distance @ distance / 2, gradient + distance / spread

    bounds = [(lowest, None)] * len(mean)
    return np.asarray(minimize(objective, mean, jac=True, bounds=bounds, tol=1e-6).x)
