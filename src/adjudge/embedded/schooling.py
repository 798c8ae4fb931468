"""Keeps a certificate true to its upstreams, and counts what teaching saves."""

from collections.abc import Sequence

from adjudge.decisions.pipeline import Pipeline
from adjudge.embedded.labelling import keep_watch
from adjudge.embedded.workspace import Workspace
from adjudge.ledger import examples, progress
from adjudge.ledger.examples import Taught
from adjudge.ledger.replies import Replies
from adjudge.models.settings import LEARNED
from adjudge.records import Attempt
from adjudge.reports import TeachingReport


def notice_new_versions(space: Workspace, pipeline: Pipeline, attempts: Sequence[Attempt]) -> None:
    """Before the verdicts are recorded, so that the new version's first answers count."""
    held = pipeline.cover.certificate
    if not held or not (change := held.change_in(attempts)):
        return
    Replies(space.ledger).clear()
    with space.ledger.database.writing() as connection:
        if progress.standing(connection, pipeline.name).progress.certificate != held:
            return
        if held.max_disagreement:
            progress.withdraw(connection, pipeline.name, change)
        else:
            progress.lapse(connection, pipeline.name, change)


def count(space: Workspace, pipeline: Pipeline, attempts: Sequence[Attempt]) -> None:
    """For one case that models answered."""
    if pipeline.teacher:
        calls = [each for each in attempts if each.model == pipeline.teacher]
        space.ledger.tallies.add(
            examples.taught_to(pipeline.name),
            calls=len(calls),
            cost=sum(each.cost for each in calls),
            saved={each.model for each in attempts} == {LEARNED},
        )


def watch(space: Workspace, name: str, recorded: Sequence[Taught]) -> None:
    """Only a disagreement can raise the alarm."""
    if any(each.claim and each.claim != each.teaching.truth for each in recorded):
        keep_watch(space, name)


def report(space: Workspace, pipeline: Pipeline) -> TeachingReport | None:
    if not pipeline.teacher:
        return None
    key = examples.taught_to(pipeline.name)
    totals = space.ledger.tallies.totals(key)
    with space.ledger.database.reading() as connection:
        labels = examples.changed_since(connection, [key])
    return TeachingReport(
        teacher=pipeline.teacher,
        model_labelled=labels,
        calls=int(totals["calls"]),
        calls_saved=int(totals["saved"]),
        spent=totals["cost"],
        saved=totals["saved"] * totals["cost"] / (totals["calls"] or 1),
    )
