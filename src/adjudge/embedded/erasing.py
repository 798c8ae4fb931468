"""Erases a case from the ledger and from the models that it trained."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import Any

from adjudge.decisions import bundled
from adjudge.decisions.cases import prepare
from adjudge.embedded import gating
from adjudge.embedded.copying import COPIES
from adjudge.embedded.workspace import Workspace
from adjudge.errors import AdjudgeError, LedgerError
from adjudge.learning.fitting import Lesson
from adjudge.ledger import erasing, progress, queries
from adjudge.ledger.erasing import Found
from adjudge.ledger.events import append
from adjudge.records import SYSTEM_ONE
from adjudge.reports import Erasure

ALWAYS_LEFT = (
    "Its events: the case id, times, authors, options, probabilities and labels.",
    "Copies made outside Adjudge, what an upstream or a caller kept, and freed blocks of the disk.",
)


def find(space: Workspace, wanted: Sequence[str]) -> list[Found]:
    gating.take_in_spool(space)
    with space.ledger.database.reading() as connection:
        return [erasing.find(connection, each) for each in wanted]


def erase(
    space: Workspace, wanted: Sequence[str], author: str, learn: Callable[[str], object]
) -> Erasure:
    database = space.ledger.database
    # No fit that has read the case may still be running.
    with database.learning_lock():
        found = find(space, wanted)
        ids = list(dict.fromkeys(each for case in found for each in case.ids))
        cases = [each for case in found for each in case.cases]
        names = {name for case in found for name in case.decisions}
        if SYSTEM_ONE in names:
            names |= set(space.project.adopted().values())
        tainted = [name for name in sorted(names) if trained_on(space, name, cases)]
        certified = [name for name in tainted if space.standing(name).progress.certificate]
        with database.writing() as connection:
            erasing.erase(connection, ids, author)
            for name in tainted:
                body = {"model": progress.standing(connection, name).progress.model}
                append(connection, "model_erased", progress.subject(name), body, author=author)
                progress.drop_model(connection, name, "its model had trained on an erased case")
            copies = queries.history(connection, COPIES)
        for name in names:
            # Earlier models and candidates hold features too.
            database.shelf(name).keep_only({space.standing(name).progress.model})
        # They quote what users said, and hooks work on without them.
        for pattern in ("session-*", "trail-*") if names & bundled.FILES.keys() else ():
            for file in (space.project.private / "gate").glob(pattern):
                file.unlink()
    left = []
    try:
        database.rewrite()
        if not database.empty_log():
            left.append("The write-ahead log, which another program is reading. Erase again.")
    except LedgerError as error:
        left.append(f"The ledger's free pages: {error} Then erase again.")
    complete = not left
    for name in tainted:
        with suppress(AdjudgeError):  # its file may be gone; it then has no model
            learn(name)
    twins = sorted({each for case in found for each in case.twins} - set(ids))
    if twins:
        left.append(f"Other cases that are stored alike: {' '.join(twins[:20])}")
    left += [f"The {e.kind} of {e.ts}: {e.data['path']}" for e in copies if e.id > min(ids)]
    return Erasure(
        erased=ids,
        models_replaced=tainted,
        certificates_lost=[n for n in certified if not space.standing(n).progress.certificate],
        complete=complete,
        not_reached=[*left, *database.beyond_erasure, *ALWAYS_LEFT],
    )


def trained_on(space: Workspace, name: str, cases: Sequence[tuple[Any, dict[str, Any]]]) -> bool:
    """True unless the serving model can be shown not to have."""
    now = space.standing(name).progress
    if not now.model:
        return False
    try:
        decision, heads = space.project.decision(name), space.heads(name, now.model)
        states = [prepare(decision, *each).visible for each in cases]
    except AdjudgeError:
        return True
    if not heads or not now.fitted_basis.startswith(decision.version):
        return bool(states)
    return any(
        Lesson(state, {label: 1}).key in keys
        for head in heads.values()
        for keys in [set(head.arrays["keys"].tolist())]
        for label in head.spec.outcomes
        for state in states
    )
