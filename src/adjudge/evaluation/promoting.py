"""Changes which version of a decision serves, with who, why and the evidence on record."""

from collections.abc import Sequence
from math import ceil
from typing import Any

from pydantic import BaseModel

from adjudge.decisions import outcomes
from adjudge.decisions.spec import Accept, Decision
from adjudge.embedded.workspace import Workspace, local_author
from adjudge.errors import InvalidInput
from adjudge.evaluation import scoring, trying
from adjudge.evaluation.cases import CaseSet, note_use
from adjudge.evaluation.probing import PROBES, Prober
from adjudge.ledger import progress, releases
from adjudge.ledger.events import append
from adjudge.ledger.releases import Release

PROBED = 100
# About what `compare` prices by default: a recovery takes 15 minutes, and a review 2.
REVIEWS_PER_ERROR = 8


class Measure(BaseModel):
    """A count of cases, under the serving version and under the candidate."""

    source: str
    name: str
    cases: int
    serving: int
    candidate: int
    is_worse: bool


class Promotion(BaseModel):
    decision: str
    promoted: bool
    version: str
    replaces: str | None
    by: str
    why: str
    evidence: list[Measure] = []
    assumed: list[str] = []  # what could not be measured, so that only the owner can pass it
    overruled_by: str | None = None


def promote(
    space: Workspace,
    name: str,
    sets: Sequence[CaseSet],
    stale: Sequence[str],
    *,
    by: str | None,
    why: str,
    overrule: str | None,
) -> Promotion:
    candidate, serving, release = (
        space.project.candidate(name),
        space.project.decision(name),
        _release(space, name),
    )
    if release and release.version == candidate.version:
        raise InvalidInput(f"Version {candidate.version} of {name!r} is serving already.")
    if overrule is not None and (overrule != serving.owner or not why.strip()):
        raise InvalidInput(f"To overrule, name the owner ({serving.owner}), and say --why.")
    evidence = []
    for cases in sets:
        note_use(space, name, cases, "promote", candidate.version)
        evidence += _measure(space, name, serving, candidate, cases)
    assumed = [
        *stale,
        *_untried_rules(serving, candidate, sets),
        *_loosened(serving.accept, candidate.accept),
    ]
    is_opposed = bool(assumed) or any(each.is_worse for each in evidence)
    result = Promotion(
        decision=name,
        promoted=not is_opposed or overrule is not None,
        version=candidate.version,
        replaces=release.version if release else None,
        by=by or local_author(),
        why=why,
        evidence=evidence,
        assumed=assumed,
        overruled_by=overrule if is_opposed else None,
    )
    space.ledger.define(name, candidate.version, candidate.definition)
    earlier = [*release.earlier, release.version] if release else []
    _record(space, "promoted" if result.promoted else "promotion_refused", result, release, earlier)
    if result.promoted:
        space.define(name, candidate)  # the SQL view checks edits against its outcomes
    return result


def roll_back(
    space: Workspace, name: str, to: str | None, *, by: str | None, why: str
) -> Promotion:
    release = _release(space, name)
    if not to and not (release and release.earlier):
        raise InvalidInput(
            f"No version of {name!r} was promoted before this one. "
            "--to takes any version that a verdict names."
        )
    earlier = release.earlier if release else []
    version = to or earlier[-1]
    decision = space.stored(name, version)  # it has to load
    result = Promotion(
        decision=name,
        promoted=True,
        version=version,
        replaces=release.version if release else None,
        by=by or local_author(),
        why=why,
    )
    if version in earlier:  # it and the later ones leave the list
        earlier = earlier[: len(earlier) - 1 - earlier[::-1].index(version)]
    _record(space, "rolled_back", result, release, earlier)
    space.define(name, decision)
    return result


def set_shadow(space: Workspace, name: str, *, runs: bool) -> None:
    release = _release(space, name)
    if not release:
        raise InvalidInput(f"{name!r} follows its file. Promote it first, and then edit the file.")
    version = None
    if runs:
        candidate = space.project.candidate(name)
        if (version := candidate.version) == release.version:
            raise InvalidInput(f"The file of {name!r} is the version that serves. Edit it first.")
        space.ledger.define(name, version, candidate.definition)
    with space.ledger.database.writing() as connection:
        releases.set_shadow(connection, name, version)
        kind = "shadow_started" if runs else "shadow_stopped"
        append(
            connection, kind, progress.subject(name), {"candidate": version}, author=local_author()
        )


def _release(space: Workspace, name: str) -> Release | None:
    with space.ledger.database.reading() as connection:
        return releases.release(connection, name)


def _record(
    space: Workspace, kind: str, result: Promotion, expected: Release | None, earlier: list[str]
) -> None:
    with space.ledger.database.writing() as connection:
        now = releases.release(connection, result.decision)
        if (now and now.version) != (expected and expected.version):
            raise InvalidInput("Another version was promoted meanwhile. Run this again.")
        body: dict[str, Any] = result.model_dump(exclude={"decision", "promoted"})
        append(connection, kind, progress.subject(result.decision), body, author=result.by)
        if result.promoted:
            releases.serve(connection, result.decision, result.version, earlier)


def _untried_rules(serving: Decision, candidate: Decision, sets: Sequence[CaseSet]) -> list[str]:
    """Stored cases have lost their redacted fields, so they cannot show a change to such a rule."""
    if not sets or not all(each.is_stored for each in sets):
        return []
    before, after = (
        [
            (rule.when, rule.then)
            for rule in decision.rules
            if outcomes.reads_redacted(serving, rule) or outcomes.reads_redacted(candidate, rule)
        ]
        for decision in (serving, candidate)
    )
    if before == after:
        return []
    changed = sorted({when for when, _ in set(before) ^ set(after) or after})
    return [
        f"Stored cases cannot try a change to a rule on a redacted field: {'; '.join(changed)}. "
        "Give --cases a file that has the field."
    ]


def _loosened(before: Accept, after: Accept) -> list[str]:
    """A bound acts through a threshold, and the candidate has none until it serves."""
    pairs = {
        "max_error": (before.max_error, after.max_error),
        "max_disagreement": (before.max_disagreement, after.max_disagreement),
    }
    if after.max_error:
        for outcome, bound in before.max_miss.items():
            pairs[f"max_miss of {outcome}"] = bound, after.max_miss.get(outcome, 1)
    return [
        f"{key} rises from {old:g} to {new:g}, which cannot be measured until it is certified."
        for key, (old, new) in pairs.items()
        if old and new and new > old
    ]


def _measure(
    space: Workspace, name: str, serving: Decision, candidate: Decision, cases: CaseSet
) -> list[Measure]:
    """Against the serving version's reading of the labels: a rule cannot make itself right."""
    expected = scoring.expectations(serving, cases)
    some = cases.only(range(0, len(expected), max(1, ceil(len(expected) / PROBED))))

    def count(decision: Decision) -> dict[str, tuple[int, int]]:
        pipeline = trying.able_to_accept(trying.as_it_would_run(space, name, decision)).pipeline
        judged = trying.judge(pipeline, cases.prepared(decision))
        found = scoring.columns(list(map(scoring.score, cases.places, expected, judged)))
        wrong = found.wrong_among_accepted.count
        counts = {
            "wrong answers": found.right.of - found.right.count,
            "wrongly accepted": wrong,
            "not correctly accepted": found.cases - found.accepted.count + wrong,
            "rules that raised": sum(map(outcomes.rule_failed, judged)),
        }
        prober = Prober(pipeline, some)
        faults = {
            f"probe {each}": (prober.run(each).faults.count, len(some.cases)) for each in PROBES
        }
        return {key: (each, found.cases) for key, each in counts.items()} | faults

    before = count(serving)
    after = before if candidate.version == serving.version else count(candidate)
    # Accepting less is a fair price for accepting fewer wrong answers, up to a point.
    avoided = max(0, before["wrongly accepted"][0] - after["wrongly accepted"][0])
    allowed = {"not correctly accepted": REVIEWS_PER_ERROR * avoided}
    return [
        Measure(
            source=cases.source,
            name=key,
            cases=before[key][1],
            serving=before[key][0],
            candidate=after[key][0],
            is_worse=after[key][0] > before[key][0] + allowed.get(key, 0),
        )
        for key in before
    ]
