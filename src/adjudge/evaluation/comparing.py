"""`compare`: what each whole path costs for a correct answer that no person had to give."""

import math
import os
import platform
import re
from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress
from pathlib import Path
from typing import Any

import numpy as np
import psutil
from numpy.typing import NDArray
from pydantic import BaseModel

from adjudge.embedded.workspace import Workspace
from adjudge.evaluation import paths
from adjudge.evaluation.cases import CaseSet
from adjudge.evaluation.paths import Costs, NotRun, PathSpec, Plan, Run
from adjudge.evaluation.scoring import expectations
from adjudge.evaluation.statistics import RISK, Rate, mcnemar, paired_ratio_test, rate
from adjudge.evaluation.trying import Setup
from adjudge.models.registry import Registry


class Totals(BaseModel):
    cost_per_correct: float | None  # dollars for each correct accepted answer
    seconds_per_correct: float | None
    well_formed: Rate
    accepted: Rate
    correct_accepted: Rate
    wrong_among_accepted: Rate
    p50_ms: float
    p95_ms: float
    retries: int
    escalations: int
    review_minutes: float
    recovery_minutes: float
    model_cost: float
    people_cost: float
    wrong_branch_cost: float


class Difference(BaseModel):
    """Between a path and the cheapest one, as two-sided p-values on the same cases."""

    cost_p: float
    time_p: float
    correct_p: float
    cost_is_noise: bool
    time_is_noise: bool


class PathResult(BaseModel):
    not_run: str | None = None
    about: str = ""
    accepts: str = ""
    runs_on: dict[str, dict[str, str]] = {}
    totals: Totals | None = None
    against_best: Difference | None = None


class Comparison(BaseModel):
    decision: str
    version: str
    source: str
    cases: int
    hardware: str
    costs: Costs
    best: str | None
    paths: dict[str, PathResult]
    notes: list[str] = []


def usual_paths(names: Sequence[str]) -> dict[str, PathSpec]:
    found = {"rules": PathSpec(models=[])} | {name: PathSpec(models=[name]) for name in names}
    return found | {",".join(names): PathSpec()}


def compare(space: Workspace, own: Setup, cases: CaseSet, plan: Plan, at_once: int) -> Comparison:
    decision = own.pipeline.decision
    if decision.outcome_question not in decision.options_from:
        plan.costs.check(decision.outcomes)
    prepared, truths = cases.prepared(decision), [e.outcome for e in expectations(decision, cases)]
    results, bills, routes = {}, {}, {}
    models = {**space.project.settings.models, **plan.models}
    with closing(Registry(models, space.ledger.tallies)) as registry:
        specs = plan.paths or usual_paths(space.model_names(decision))
        for name, spec in specs.items():  # all first, so that a mistake in one costs no run
            try:
                routes[name] = paths.build(space, registry, own, spec)
                results[name] = PathResult(
                    about=spec.about, accepts=routes[name].accepts, runs_on=routes[name].runs_on
                )
            except NotRun as cause:
                results[name] = PathResult(not_run=str(cause))
        for name, route in routes.items():
            with ThreadPoolExecutor(at_once) as pool:
                runs = list(pool.map(route, prepared))
            results[name].totals, bills[name] = add_up(runs, truths, plan.costs)
    best = _test_against_best(results, bills)
    return Comparison(
        decision=own.pipeline.name,
        version=own.version,
        source=cases.source,
        cases=len(truths),
        hardware=hardware(),
        costs=plan.costs,
        best=best,
        paths=results,
    )


def add_up(runs: Sequence[Run], truths: Sequence[str], costs: Costs) -> tuple[Totals, NDArray[Any]]:
    """Also each case's dollars, seconds and success."""
    accepted = np.array([each.accepted for each in runs])
    correct = accepted & [each.outcome == truth for each, truth in zip(runs, truths, strict=True)]
    wrong = accepted & ~correct
    ms, model_cost = (np.array([getattr(each, name) for each in runs]) for name in ("ms", "cost"))
    review, recovery = ~accepted * costs.review_minutes, wrong * costs.recovery_minutes
    people = (review + recovery) / 60 * costs.hourly_rate
    branches = wrong * [
        costs.of_branch(t, each.outcome) for each, t in zip(runs, truths, strict=True)
    ]
    dollars, seconds = model_cost + people + branches, ms / 1000 + (review + recovery) * 60
    successes = int(correct.sum())
    totals = Totals(
        cost_per_correct=dollars.sum() / successes if successes else None,
        seconds_per_correct=seconds.sum() / successes if successes else None,
        well_formed=rate(sum(each.well_formed for each in runs), len(runs)),
        accepted=rate(int(accepted.sum()), len(runs)),
        correct_accepted=rate(successes, len(runs)),
        wrong_among_accepted=rate(int(wrong.sum()), int(accepted.sum())),
        p50_ms=float(np.percentile(ms, 50)),
        p95_ms=float(np.percentile(ms, 95)),
        retries=sum(each.retries for each in runs),
        escalations=sum(each.escalated for each in runs),
        review_minutes=review.sum(),
        recovery_minutes=recovery.sum(),
        model_cost=model_cost.sum(),
        people_cost=people.sum(),
        wrong_branch_cost=branches.sum(),
    )
    return totals, np.column_stack([dollars, seconds, correct])


def _test_against_best(
    results: Mapping[str, PathResult], bills: Mapping[str, NDArray[Any]]
) -> str | None:
    headlines = {
        name: (each.totals.cost_per_correct, each.totals.seconds_per_correct)
        for name, each in results.items()
        if each.totals and each.totals.cost_per_correct is not None
    }
    if not headlines:
        return None
    best = min(headlines, key=headlines.__getitem__)
    # The best was picked after seeing them all, so every pair shares the risk.
    risk = RISK / max(1, math.comb(len(bills), 2))
    for name in bills.keys() - {best}:
        one, other = bills[name], bills[best]
        cost_p, time_p = (paired_ratio_test(one[:, [n, 2]], other[:, [n, 2]]) for n in (0, 1))
        ahead = one[:, 2] - other[:, 2]
        results[name].against_best = Difference(
            cost_p=cost_p,
            time_p=time_p,
            correct_p=mcnemar(int((ahead > 0).sum()), int((ahead < 0).sum())),
            cost_is_noise=cost_p > risk,
            time_is_noise=time_p > risk,
        )
    return best


def hardware() -> str:
    name = platform.processor() or platform.machine()
    with suppress(OSError, IndexError):
        name = re.findall(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())[0]
    memory = psutil.virtual_memory().total / 2**30
    return f"{name}, {os.cpu_count()} cores, {memory:.0f} GiB, {platform.system()}"
