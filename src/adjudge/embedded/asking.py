"""Questions asked without a decision, and adopting those that recur."""

from collections import Counter
from datetime import timedelta
from typing import Any

from adjudge import yamlfile
from adjudge.content import suggest
from adjudge.embedded.workspace import Workspace
from adjudge.errors import InvalidInput, NotFound, UnknownModel
from adjudge.ledger import queries
from adjudge.ledger.masking import mask
from adjudge.ledger.recording import CaseKey, Draft
from adjudge.models.base import Model, Query
from adjudge.models.ladder import Climb, climb
from adjudge.models.settings import LEARNED
from adjudge.records import ANSWERED, SYSTEM_ONE, AdoptRequest, AskRequest, AskResponse, Judgement
from adjudge.reports import RecurringQuestion

UNLABELLED_STATES_LAST = timedelta(days=7)
RECENT_REQUESTS = 10_000


def ask(space: Workspace, request: AskRequest, long_context: bool) -> AskResponse:
    settings = space.project.settings
    names = settings.default_models if request.model.startswith("jev-") else [request.model]
    if names[0] not in settings.model_names:
        hint = suggest(request.model, ["jev-latest", *settings.model_names])
        raise UnknownModel(f"There is no model {request.model!r}. {hint}")
    fingerprints = {name: each.fingerprint for name, each in request.questions.items()}
    learned = _learned(space, fingerprints) if LEARNED in names else None
    query = Query(request.state, request.questions, long_context)
    (found,) = climb(space.models.ladder(names, learned), [query])
    if open_questions := [name for name in request.questions if name not in found.answers]:
        message = f"No model answered {open_questions[0]!r}: {found.failures}."
        raise found.refusal or UnknownModel(message)

    key = CaseKey(SYSTEM_ONE, None, None)
    draft = Draft(key, _judgement(found), keep_for=UNLABELLED_STATES_LAST)
    if settings.record and request.record:
        questions = {name: each.model_dump() for name, each in request.questions.items()}
        draft.state = mask(request.state)
        draft.extra = {"questions": mask(questions, fields=False), "fingerprints": fingerprints}
    (verdict,) = space.ledger.record([draft])
    return AskResponse(
        model=found.models, answers=found.answers, usage=found.usage, x_verdict_id=verdict.id
    )


def _learned(space: Workspace, fingerprints: dict[str, str]) -> Model | None:
    """The heads of the decisions that adopted these questions, under the caller's ids."""
    adopted = space.project.adopted()
    heads, artefacts = {}, []
    for question, fingerprint in fingerprints.items():
        if name := adopted.get(fingerprint):
            artefact = space.standing(name).progress.model
            own = space.project.decision(name).outcome_question
            if artefact and (head := space.heads(name, artefact).get(own)):
                heads[question] = head
                artefacts.append(artefact)
    return space.learned(heads, "+".join(artefacts))


def _judgement(found: Climb) -> Judgement:
    first, *others = found.answers.values()
    return Judgement(
        version="",
        basis="",
        outcome=ANSWERED,
        chosen=None if others else first.top,
        scores={} if others else first.distribution,
        # A score's legend repeats its question, which is content.
        answers={
            name: each.model_copy(update={"legend": {}}) if each.type == "score" else each
            for name, each in found.answers.items()
        },
        model=found.models,
        reason="Asked without a decision.",
        attempts=found.attempts,
    )


def recurring(space: Workspace) -> list[RecurringQuestion]:
    counts: Counter[str] = Counter()
    wordings: dict[str, Any] = {}
    with space.ledger.database.reading() as connection:
        for asked in queries.asked_questions(connection, RECENT_REQUESTS):
            for name, fingerprint in asked["fingerprints"].items():
                counts[fingerprint] += 1
                wordings.setdefault(fingerprint, asked["questions"].get(name, {}))
    adopted = space.project.adopted()
    return [
        RecurringQuestion(
            fingerprint=each, asked=count, question=wordings[each], adopted_by=adopted.get(each)
        )
        for each, count in counts.most_common(200)
    ]


def adopt(space: Workspace, request: AdoptRequest) -> None:
    known = {each.fingerprint: each for each in recurring(space)}
    found = known.get(request.fingerprint)
    if found is None:
        raise NotFound(f"No recent question has the fingerprint {request.fingerprint!r}.")
    if found.adopted_by:
        raise InvalidInput(f"The decision {found.adopted_by!r} has adopted that question already.")
    question = {"type": None} | {k: v for k, v in found.question.items() if v is not None}
    document = {
        "owner": "your-team",
        "adopts": found.fingerprint,
        "questions": {request.name: question},
        "accept": "advisory",
    }
    space.project.add_decision(request.name, yamlfile.dump(document))
