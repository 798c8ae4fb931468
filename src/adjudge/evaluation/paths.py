"""The paths that `compare` runs, as `compare.yaml` gives them."""

import importlib
import sys
import time
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Annotated, Any, NamedTuple, Self

from pydantic import Field, model_validator

from adjudge.content import Text, suggest
from adjudge.decisions import outcomes
from adjudge.decisions.cases import Prepared
from adjudge.decisions.cover import Cover
from adjudge.decisions.pipeline import NO_MODEL
from adjudge.decisions.spec import Accept
from adjudge.embedded.workspace import Workspace
from adjudge.errors import AdjudgeError, InvalidInput
from adjudge.evaluation import trying
from adjudge.evaluation.trying import Setup
from adjudge.models.engine.runtime import resolve
from adjudge.models.registry import Registry
from adjudge.models.settings import LEARNED, Dollars, ModelSettings
from adjudge.models.upstreams.prompted import Prompted
from adjudge.questions import match_name
from adjudge.records import Name, Names, Strict, is_reserved

ANY = "any"
WRITER_TOKENS = 400
Minutes = Annotated[float, Field(ge=0, allow_inf_nan=False)]


class Costs(Strict):
    hourly_rate: Dollars = 30
    review_minutes: Minutes = 2
    recovery_minutes: Minutes = 15
    wrong_branch: dict[Name, Dollars] = Field(default_factory=dict)

    def of_branch(self, truth: str, taken: str) -> float:
        prices = self.wrong_branch
        return next((prices[k] for k in (f"{truth} > {taken}", taken, ANY) if k in prices), 0.0)

    def check(self, known: list[str]) -> None:
        for name in {part for key in self.wrong_branch for part in key.split(" > ")} - {ANY}:
            if name not in known:
                raise InvalidInput(
                    f"wrong_branch: {name!r} is not an outcome. {suggest(name, known)}"
                )


class PathSpec(Strict):
    models: Names | None = None  # none at all means rules only
    call: Text | Callable[[Any], Any] | None = None
    min_probability: float | None = Field(None, ge=0, le=1)
    writer: Name | None = None
    writes: Text = "Write a short reply to the sender, who is to be told this outcome:"
    about: Text = ""

    @model_validator(mode="after")
    def _one_kind(self) -> Self:
        if self.call is not None and self.models is not None:
            raise ValueError("give `models` or `call`, not both")
        return self


class Plan(Strict):
    models: dict[Name, ModelSettings] = Field(default_factory=dict)
    paths: dict[Name, PathSpec] = Field(default_factory=dict)
    costs: Costs = Costs()


class Run(NamedTuple):
    """One case, down one path."""

    outcome: str
    accepted: bool
    well_formed: bool = True
    ms: float = 0.0
    cost: float = 0.0
    retries: int = 0
    escalated: bool = False  # to a later model


class NotRun(Exception):
    pass


@dataclass
class Route:
    decide: Callable[[Prepared], Run]
    accepts: str
    runs_on: dict[str, dict[str, str]] = field(default_factory=dict)

    def __call__(self, case: Prepared) -> Run:
        started = time.perf_counter()
        run = self.decide(case)
        return run._replace(ms=(time.perf_counter() - started) * 1000)


def build(space: Workspace, registry: Registry, own: Setup, spec: PathSpec) -> Route:
    """Raises NotRun if something that it needs is not there."""
    if spec.call is not None:
        route = _by_callable(space.project.folder, own, spec.call)
    elif spec.models == []:
        route = Route(lambda case: _by_rules(own, case), "Rules on the state.")
    else:
        route = _by_models(space, registry, own, spec)
    if spec.writer:
        if not isinstance(writer := registry.upstreams.get(spec.writer), Prompted):
            raise InvalidInput(f"The writer {spec.writer!r} is not a chat or anthropic upstream.")
        route.runs_on[spec.writer] = _describe(registry, spec.writer)
        route.decide = _then_writing(route.decide, writer, spec.writes)
    return route


def _by_rules(own: Setup, case: Prepared) -> Run:
    settled = outcomes.from_state(own.pipeline.decision, case)
    return Run(settled.outcome, not is_reserved(settled.outcome)) if settled else Run("", False)


def _by_models(space: Workspace, registry: Registry, own: Setup, spec: PathSpec) -> Route:
    pipeline, decision = own.pipeline, own.pipeline.decision
    usual = space.model_names(decision)
    names = spec.models or usual
    known = [LEARNED, *registry.local, *registry.upstreams]
    if unknown := next((name for name in names if name not in known), None):
        raise InvalidInput(f"There is no model {unknown!r}. {suggest(unknown, known)}")
    artefact = space.standing(pipeline.name).progress.model
    models = registry.ladder(names, space.learned(space.heads(pipeline.name, artefact), artefact))
    if not models:
        raise NotRun("`learned` has not been fitted yet.")
    runs_on = {name: _describe(registry, name) for name in models}
    if LEARNED in models:
        runs_on[LEARNED]["weights"] = f"{artefact} on {runs_on[LEARNED]['weights']}"
    setup = trying.able_to_accept(replace(own, pipeline=replace(pipeline, models=models)))
    if spec.min_probability is not None or (names != usual and decision.accept.bound):
        bar = (
            Accept(min_probability=spec.min_probability)
            if spec.min_probability is not None
            else trying.STAND_IN
        )
        changed = decision.model_copy(update={"accept": bar})
        setup = Setup(
            replace(pipeline, decision=changed, models=models, cover=Cover()), own.version
        )

    def decide(case: Prepared) -> Run:
        (judged,) = trying.judge(setup.pipeline, [case])
        attempts = judged.attempts
        return Run(
            judged.outcome,
            judged.accepted,
            well_formed=judged.model != NO_MODEL,
            cost=sum(each.cost for each in attempts),
            retries=sum(len(each.detail.get("retried", ())) for each in attempts),
            escalated=len(attempts) > 1,
        )

    accept = setup.pipeline.decision.accept.model_dump(exclude_defaults=True)
    return Route(decide, setup.assumed or ", ".join(f"{k} {v}" for k, v in accept.items()), runs_on)


def _describe(registry: Registry, name: str) -> dict[str, str]:
    """Also warms the model, so that no path's times include its start."""
    try:
        if upstream := registry.upstreams.get(name):
            return {"weights": upstream.try_out().version} | upstream.describe()
        local = registry.behind(name)
        local.warm()
    except AdjudgeError as error:
        raise NotRun(str(error)) from None
    runtime, _, precision = resolve(local.settings.runtime).partition("-")
    return {"weights": local.weights, "quantisation": precision, "runtime": runtime}


def _then_writing(
    decide: Callable[[Prepared], Run], writer: Prompted, instructions: str
) -> Callable[[Prepared], Run]:
    def both(case: Prepared) -> Run:
        if not (run := decide(case)).accepted:
            return run
        _, reply = writer.write(case.visible, f"{instructions} {run.outcome}", WRITER_TOKENS)
        retries = run.retries + len(reply.detail.get("retried", ()))
        wrote = not reply.error  # if not, a person has to
        return run._replace(
            accepted=wrote, well_formed=wrote, cost=run.cost + reply.cost, retries=retries
        )

    return both


def _by_callable(folder: Path, own: Setup, call: str | Callable[[Any], Any]) -> Route:
    function = _imported(folder, call) if isinstance(call, str) else call
    decision = own.pipeline.decision

    def decide(case: Prepared) -> Run:
        with suppress(Exception):  # whatever goes wrong in it is an answer that is not well formed
            given = function(case.state)
            given = given if isinstance(given, Mapping) else {"outcome": given}
            known = decision.outcomes_with(case.questions.get(decision.outcome_question))
            outcome = match_name(given["outcome"], known, "an outcome")
            cost, retries = float(given.get("cost", 0)), int(given.get("retries", 0))
            return Run(outcome, not is_reserved(outcome), cost=cost, retries=retries)
        return Run("", False, well_formed=False)

    return Route(decide, "Whatever it returns.")


def _imported(folder: Path, name: str) -> Callable[[Any], Any]:
    module, _, attribute = name.partition(":")
    sys.path[:0] = added = [str(folder), str(Path.cwd())]
    try:
        function: Callable[[Any], Any] = getattr(importlib.import_module(module), attribute)
    except Exception as error:
        raise NotRun(f"{name} cannot be imported: {error}.") from None
    finally:
        for each in added:
            sys.path.remove(each)
    return function
