"""Kernel ridge regression, with each case's leave-one-out score in closed form.

The solution is spanned by a bounded number of landmarks (the Nyström method), so the time is
linear in the labels. With no more labels than landmarks it is exact.
"""

from collections.abc import Iterator, Sequence

import numpy as np
from scipy import linalg

from adjudge.learning.head import kernel
from adjudge.models.engine.encoders import Floats

CHUNK = 4096


def leave_one_out(x: Floats, targets: Floats, penalties: Sequence[float]) -> Iterator[Floats]:
    """For each penalty, what each row would score had it been left out. Cubic in the rows."""
    gram = kernel(x @ x.T)
    for penalty in penalties:
        yield _exact(gram, targets, penalty)[1]


def fit(x: Floats, targets: Floats, landmarks: Floats, penalty: float) -> tuple[Floats, Floats]:
    """The landmarks' coefficients, and the leave-one-out scores."""
    gram = kernel(landmarks @ landmarks.T)
    if landmarks is x:
        return _exact(gram, targets, penalty)
    # In this basis the problem is ordinary ridge regression, and sound in float32.
    basis = _inverse_root(gram, 1e-3)
    chunks = [slice(start, start + CHUNK) for start in range(0, len(x), CHUNK)]
    scatter = np.zeros_like(gram)
    moments = np.zeros((len(landmarks), targets.shape[1]), np.float32)
    for rows in chunks:
        mapped = kernel(x[rows] @ landmarks.T) @ basis.T
        scatter += mapped.T @ mapped
        moments += mapped.T @ targets[rows]
    root = _inverse_root(scatter, penalty)
    coefficients = basis.T @ (root.T @ (root @ moments))
    whitening = root @ basis
    scores = np.empty_like(targets)
    for rows in chunks:
        near = kernel(x[rows] @ landmarks.T)
        fitted = near @ coefficients
        leverage = np.square(near @ whitening.T).sum(axis=1, keepdims=True)
        scores[rows] = (fitted - leverage * targets[rows]) / (1 - leverage)
    return coefficients, scores


def _exact(gram: Floats, targets: Floats, penalty: float) -> tuple[Floats, Floats]:
    root = _inverse_root(gram, penalty)
    coefficients = root.T @ (root @ targets)
    return coefficients, targets - coefficients / np.square(root).sum(axis=0)[:, None]


def _inverse_root(matrix: Floats, penalty: float) -> Floats:
    """The lower-triangular R for which R'R is the inverse of the penalised matrix."""
    lower = np.linalg.cholesky(matrix + penalty * np.eye(len(matrix), dtype=np.float32))
    inverse: Floats = linalg.lapack.strtri(lower, lower=1)[0]
    return inverse
