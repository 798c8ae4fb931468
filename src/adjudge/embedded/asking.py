"""Questions asked without a decision, and adopting those that recur."""

from collections import Counter
from typing import Any

from adjudge import yamlfile
from adjudge.content import suggest
from adjudge.embedded.adopted import Vouching, best_effort
from adjudge.embedded.workspace import Workspace
from adjudge.errors import InvalidInput, NotFound, UnknownModel
from adjudge.ledger import queries
from adjudge.ledger.masking import mask, redact
from adjudge.ledger.recording import CaseKey, Draft
from adjudge.models.base import Model, Query
from adjudge.models.ladder import Climb, climb
from adjudge.models.settings import LEARNED
from adjudge.project import Settings
from adjudge.records import (
    ANSWERED,
    SYSTEM_ONE,
    UNLABELLED_STATES_LAST,
    AdoptRequest,
    AskRequest,
    AskResponse,
    Judgement,
)
from adjudge.reports import RecurringQuestion

LATEST = "jev-latest"
MAX_HOPS = 3
RECENT_REQUESTS = 10_000


def ask(space: Workspace, request: AskRequest, long_context: bool, hops: int) -> AskResponse:
    settings = space.project.settings
    if hops > MAX_HOPS:
        raise UnknownModel("This request is going round in a loop: an upstream's `url` leads back.")
    alias = request.model if request.model.startswith("jev-") else LATEST
    query = Query(request.state, request.questions, long_context, request.assets or {}, alias, hops)
    names = _model_names(settings, request.model, query)
    # An answer about an image teaches nothing about the text.
    asked = {} if query.is_visual else request.questions
    fingerprints = {name: each.fingerprint for name, each in asked.items()}
    learned = _learned(space, names, fingerprints, query)
    (found,) = climb(space.models.ladder(names, learned), [query])
    lessons = learned.take_lessons(found) if isinstance(learned, Vouching) else []
    failure = None
    if open_questions := [name for name in request.questions if name not in found.answers]:
        message = f"No model answered {open_questions[0]!r}: none has an answer yet."
        failure = found.cause or found.refusal or UnknownModel(message)
        if not lessons:  # a check that the teacher refused has to be recorded
            raise failure

    key = CaseKey(SYSTEM_ONE, None, None)
    draft = Draft(key, _judgement(found), keep_for=UNLABELLED_STATES_LAST)
    if settings.record and request.record:
        questions = {name: each.model_dump() for name, each in request.questions.items()}
        draft.state = mask(redact(request.state, settings.redact))
        draft.extra = {"questions": mask(questions, fields=False), "fingerprints": fingerprints}
        if lessons:
            draft.lessons, draft.keep_for = lessons, None
    (verdict,) = space.ledger.record([draft])
    if isinstance(learned, Vouching):
        learned.watch(draft.lessons)
    if failure:
        raise failure
    versions = {a.model: a.version for a in found.attempts if a.model in settings.lineup.upstreams}
    model = "+".join(versions.get(name) or name for name in found.contributors)
    return AskResponse(
        model=model, answers=found.answers, usage=found.usage, x_verdict_id=verdict.id
    )


def _model_names(settings: Settings, wanted: str, query: Query) -> list[str]:
    names = settings.default_models if wanted.startswith("jev-") else [wanted]
    if names[0] not in settings.lineup.names:
        hint = suggest(wanted, [LATEST, *settings.lineup.names])
        raise UnknownModel(f"There is no model {wanted!r}. {hint}")
    # Refused rather than ignored: the placeholder text would be judged in place of the image.
    if query.is_visual and not (names := [n for n in names if n in settings.image_readers]):
        raise InvalidInput(
            "`assets` and 'box' questions need a `systemone` upstream: these models read text only."
        )
    return names


def _learned(
    space: Workspace, names: list[str], fingerprints: dict[str, str], query: Query
) -> Model | None:
    if LEARNED not in names:
        return None
    adopted = space.project.adopted()
    adopters = {name: adopted[each] for name, each in fingerprints.items() if each in adopted}
    later = names[names.index(LEARNED) :]
    behind = [space.models.upstreams[name] for name in later if name in space.models.upstreams]
    if not behind:
        return best_effort(space, adopters)
    # A caller's pinned version is passed on, and `learned` was not measured against that one.
    is_pinned = query.alias != LATEST and any(not each.settings.model for each in behind)
    return Vouching(space, adopters, query, names) if adopters and not is_pinned else None


def _judgement(found: Climb) -> Judgement:
    sole = next(iter(found.answers.values())) if len(found.answers) == 1 else None
    return Judgement(
        version="",
        basis="",
        outcome=ANSWERED,
        chosen=sole.top if sole else None,
        scores=sole.distribution if sole else {},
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
            for name, fingerprint in asked.get("fingerprints", {}).items():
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
    lineup = space.project.settings.lineup
    upstreams = [name for name in lineup.default if name in lineup.upstreams]
    document: dict[str, Any] = {
        "owner": "your-team",
        "adopts": found.fingerprint,
        "questions": {request.name: question},
        "accept": {"max_error": 0.05} if upstreams else "advisory",
    }
    if request.teach:
        if not upstreams or lineup.default[:2] != [LEARNED, upstreams[0]]:
            raise InvalidInput("To teach, `default_models` must be `learned`, then an upstream.")
        document |= {"teacher": upstreams[0], "accept": {"max_disagreement": 0.02}}
    space.project.add_decision(request.name, yamlfile.dump(document))
