"""Freezes a case set, so that it stays the same and learning never reads it."""

import re
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from pydantic import BaseModel

from adjudge.decisions import evidence
from adjudge.embedded.erasing import trained_on
from adjudge.embedded.workspace import Workspace, local_author
from adjudge.errors import InvalidInput
from adjudge.evaluation.cases import LEDGER, CaseSet, content_hash, load
from adjudge.ledger import holdouts, progress, queries
from adjudge.ledger.events import append
from adjudge.ledger.masking import redact


class Holdout(BaseModel):
    name: str
    hash: str
    cases: int
    erased: int
    source: str
    labelled_by: str
    consent: str
    frozen: str
    frozen_by: str | None
    uses: list[dict[str, Any]]


def freeze(
    space: Workspace,
    name: str,
    holdout: str,
    given: CaseSet,
    provenance: dict[str, str],
    learn: Callable[[str], object],
    *,
    replace_model: bool,
) -> Holdout:
    if not re.fullmatch(r"\w[\w.-]{0,99}", holdout) or holdout == LEDGER:
        raise InvalidInput(f"{holdout!r} cannot name a holdout: use letters, digits, . _ and -.")
    if not all(each.strip() for each in provenance.values()):
        raise InvalidInput("Say who labelled the cases, and on what consent they are kept.")
    decision, subject = space.project.decision(name), holdouts.subject(name, holdout)
    if any(map(decision.redacts, decision.paths_read())):
        raise InvalidInput("The models read a redacted field, so these cases cannot be kept.")
    kept = [
        each._replace(
            state=redact(each.state, decision.redact), facts=redact(each.facts, decision.redact)
        )
        for each in given.cases
    ]
    space.define(name, decision)
    with space.ledger.database.learning_lock():
        is_tainted = trained_on(space, name, _with_lookalikes(space, name, given))
        if is_tainted and space.standing(name).progress.certificate and not replace_model:
            raise InvalidInput(
                "The certified model has trained on some of these cases. To refit it without them, "
                "and have it certified again, add --replace-model."
            )
        with space.ledger.database.writing() as connection:
            if queries.history(connection, subject):
                raise InvalidInput(f"The name {holdout!r} has been used: choose another.")
            body = {"hash": content_hash(kept), "cases": len(kept), "version": decision.version}
            body |= {"source": given.source, **provenance}
            append(connection, "holdout_frozen", subject, body, author=local_author())
            holdouts.add(connection, name, holdout, kept, local_author())
            if is_tainted:
                progress.drop_model(connection, name, "its model had trained on a new holdout")
    if is_tainted:
        learn(name)
    return next(each for each in listed(space, name) if each.name == holdout)


def _with_lookalikes(space: Workspace, name: str, given: CaseSet) -> list[tuple[Any, Any]]:
    """The cases, and the labelled ones that differ from them only in letter case or spacing."""
    found = list(given.cases)
    decision = space.project.decision(name)
    alike = set(map(evidence.likeness, given.prepared(decision)))
    with suppress(InvalidInput):  # it may have none
        labelled = load(space, name, decision, f"@{LEDGER}")
        pairs = zip(labelled.cases, labelled.prepared(decision), strict=True)
        found += [known for known, case in pairs if evidence.likeness(case) in alike]
    return [(each.state, each.facts) for each in found]


def listed(space: Workspace, name: str) -> list[Holdout]:
    found = []
    with space.ledger.database.reading() as connection:
        for holdout in holdouts.names(connection, name):
            frozen, *uses = holdouts.history(connection, name, holdout)
            found.append(
                Holdout(
                    name=holdout,
                    erased=frozen.data["cases"] - len(holdouts.cases(connection, name, holdout)),
                    frozen=frozen.ts,
                    frozen_by=frozen.author,
                    uses=[{"ts": each.ts, "by": each.author, **each.data} for each in uses],
                    **frozen.data,
                )
            )
    return found


def retire(space: Workspace, name: str, holdout: str) -> None:
    with space.ledger.database.writing() as connection:
        holdouts.history(connection, name, holdout)  # it has to exist
        holdouts.retire(connection, name, holdout)
        subject = holdouts.subject(name, holdout)
        append(connection, "holdout_retired", subject, {}, author=local_author())
        progress.update(connection, name, fitted_basis="")
