"""Fits the weights of a question's signals to labelled states, by penalised likelihood.

The other benchmarks call it with `--fit`, on their tuning cases. It keeps the file's terms.
"""

import json

import numpy as np
from scipy.optimize import minimize
from scipy.special import log_softmax

from adjudge.decisions.cases import prepare
from adjudge.models.base import Query
from adjudge.models.local import LocalModel
from adjudge.models.settings import LocalSettings

NUDGE = 1e-3  # small enough that no probability rounds to 0 or 1
PENALTY = 2.0
MODEL = LocalModel(LocalSettings())


def term_values(cases, name, term, weight):
    """What one unit of this weight adds to each outcome's log-odds, for each case."""
    nudged = {term: dict.fromkeys(weight, NUDGE) if isinstance(weight, dict) else NUDGE}
    queries = [
        Query(case.visible, {name: case.questions[name].model_copy(update={"signals": nudged})})
        for case in cases
    ]
    odds = [np.log([*r.answers[name].distribution.values()]) for r in MODEL.answer(queries)]
    return [(each - each[-1]) / NUDGE for each in odds]


def features(decision, name, states):
    cases = [prepare(decision, state, {}) for state in states]
    outcomes, columns = cases[0].questions[name].outcomes, {}
    for term, weight in decision.questions[name].signals.items():
        if isinstance(weight, dict):
            values = term_values(cases, name, term, {outcomes[0]: 1})
            for outcome in weight:
                unit = np.eye(len(outcomes))[outcomes.index(outcome)]
                columns[term, outcome] = [each[0] * unit for each in values]
        else:
            columns[term, None] = term_values(cases, name, term, weight)
    rows = [np.array(each).T for each in zip(*columns.values(), strict=True)]
    return list(columns), rows, [case.questions[name].outcomes for case in cases]


def solve(rows, truths):
    width = max(map(len, rows))
    x = np.array([np.pad(each, ((0, width - len(each)), (0, 0))) for each in rows])
    absent = np.array([np.arange(width) >= len(each) for each in rows]) * -1e9
    spread = np.concatenate([each - each.mean(axis=0) for each in rows]).std(axis=0)
    varies = x.std(axis=0).max(axis=0)
    scale = np.where(varies > 1e-6, np.minimum(varies, 2 * spread), 0.05)  # a bias is nearly free
    target = np.eye(width)[truths]

    def loss(weights):
        logs = log_softmax(x @ weights + absent, axis=1)
        slope = np.einsum("co,cof->f", np.exp(logs) - target, x) + PENALTY * scale**2 * weights
        return -(logs * target).sum() + PENALTY / 2 * ((scale * weights) ** 2).sum(), slope

    return minimize(loss, np.zeros(x.shape[2]), jac=True, method="L-BFGS-B").x


def print_fit(judge, name, labels):
    """`labels` are the true outcomes of the question, by verdict id."""
    receipts = [judge.receipt(each) for each in labels]
    receipts = [each for each in receipts if each.answers]
    decision = judge._backend.project.decision(receipts[0].decision)
    keys, rows, outcomes = features(decision, name, [each.state for each in receipts])
    truths = [own.index(labels[r.id]) for r, own in zip(receipts, outcomes, strict=True)]
    signals = {}
    for (term, outcome), weight in zip(keys, solve(rows, truths).round(2), strict=True):
        signals[term] = signals.get(term, {}) | {outcome: weight} if outcome else weight
    print(f"{receipts[0].decision}, {name}:")
    for term, weight in signals.items():
        print(f"      {term}: {json.dumps(weight).replace(chr(34), '')}")
