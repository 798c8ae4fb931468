"""Runs the certificate's test and the watch on simulated decisions whose true error is known.

python benchmarks/simulation.py
"""

import statistics

import numpy as np

from adjudge.learning import watch
from adjudge.learning.certificates import Bounds, Trial, certify, plan
from adjudge.learning.risk import risk_of_attempt

BOUND = 0.05
LOOKS = (100, 150, 230, 350, 520, 800)  # the size of the reserve at each refit


def life(seed, risk=risk_of_attempt):
    """Whether a decision was ever certified, and whether any of its certificates was false.

    A case at quantile s of sureness is wrong with chance floor + slope * (1 - s), which puts many
    thresholds close to the bound. Each refit redraws half of the old cases' luck. The training
    cases flatter the model, as they do when they are not a fair sample.
    """
    rng = np.random.default_rng(seed)
    floor, slope = rng.choice([0, 0.01, 0.03, 0.0505, 0.0505]), rng.choice([0.002, 0.05, 0.2])
    sureness, luck = rng.random((2, LOOKS[-1]))

    def trial(sure, drawn):
        wrong = drawn < floor + slope * (1 - sure)
        return Trial(0.5 + sure / 2, np.where(wrong, "b", "a"), np.full(len(sure), "a"))

    certified = broken = False
    for attempt, size in enumerate(LOOKS, 1):
        luck = np.where(rng.random(len(luck)) < 0.5, rng.random(len(luck)), luck)
        rehearsal = trial(rng.random(size), rng.random(size) * 2)
        planned = plan(rehearsal, size, Bounds(BOUND), risk(attempt))
        result = certify(trial(sureness[:size], luck[:size]), planned, Bounds(BOUND), risk(attempt))
        if not result.objection:
            certified = True
            broken |= floor + slope * (1 - result.threshold) > BOUND
    return certified, broken


def audits_until_withdrawal(seed, error, most=2000):
    wrong = np.random.default_rng(seed).random(most) < error
    seen = iter(wrong.tolist())
    return most - len(list(seen)) if watch.alarm(seen, BOUND) else None


if __name__ == "__main__":
    for name, risk in (("As shipped", risk_of_attempt), ("5% at every look", lambda _: 0.05)):
        certified, broken = np.sum([life(seed, risk) for seed in range(1000)], axis=0)
        print(f"{name}: of 1,000 decisions, {certified} were certified and {broken} falsely")
    for error in (0.25, 0.15, 0.1):
        median = statistics.median(audits_until_withdrawal(s, error) or 2000 for s in range(1000))
        print(f"True error {error}: withdrawn after {median:.0f} audits in the median")
    for error in (0.05, 0.025):
        alarms = sum(bool(audits_until_withdrawal(seed, error, 1000)) for seed in range(1000))
        print(f"True error {error}: {alarms} of 1,000 are withdrawn within 1,000 audits")
