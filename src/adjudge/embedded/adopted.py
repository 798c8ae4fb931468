"""`learned` on `/v1/systemone`: the heads of the decisions that adopted a request's questions."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from adjudge.decisions import teaching
from adjudge.decisions.cases import Prepared, prepare
from adjudge.decisions.pipeline import Pipeline
from adjudge.embedded import deciding, schooling
from adjudge.embedded.workspace import Workspace
from adjudge.ledger.examples import Taught
from adjudge.models.base import Model, Query, Reply
from adjudge.models.ladder import Climb
from adjudge.models.settings import LEARNED
from adjudge.questions import Answer, Question
from adjudge.records import Judgement


def best_effort(space: Workspace, adopters: Mapping[str, str]) -> Model | None:
    """With no upstream behind it, `learned` is the best there is, so it always answers."""
    heads, artefacts = {}, []
    for question, name in adopters.items():
        artefact = space.standing(name).progress.model
        own = space.project.decision(name).outcome_question
        if artefact and (head := space.heads(name, artefact).get(own)):
            heads[question] = head
            artefacts.append(artefact)
    return space.learned(heads, "+".join(artefacts))


@dataclass
class _Adoption:
    pipeline: Pipeline
    case: Prepared
    is_check: bool
    vouched: Judgement | None = None


class Vouching:
    """In front of an upstream, `learned` answers only what its decision would accept from it."""

    def __init__(
        self, space: Workspace, adopters: Mapping[str, str], query: Query, ladder: list[str]
    ):
        self._space = space
        self._adoptions: dict[str, _Adoption] = {}
        for question, name in adopters.items():
            pipeline, standing = space.pipeline(name)
            decision = pipeline.decision
            own = decision.questions[decision.outcome_question]
            is_first = all(each.pipeline.name != name for each in self._adoptions.values())
            # Checks are a fair sample only if nothing else can take them before the teacher.
            is_fair = not decision.accept.max_disagreement or ladder[:2] == [
                LEARNED,
                pipeline.teacher,
            ]
            if is_first and is_fair and own.outcomes == query.questions[question].outcomes:
                share = teaching.check_rate(pipeline, standing.progress.evidence)
                is_check = deciding.draws.random() < share
                case = prepare(decision, query.state, {})
                self._adoptions[question] = _Adoption(pipeline, case, is_check)

    def version(self) -> str:
        models = (each.pipeline.models.get(LEARNED) for each in self._adoptions.values())
        return "+".join(model.version() for model in models if model)

    def answer(self, queries: Sequence[Query]) -> list[Reply]:
        (query,) = queries
        found = {n: self._vouch(self._adoptions[n], query.questions[n]) for n in self._adoptions}
        return [Reply({name: each for name, each in found.items() if each}, self.version())]

    def _vouch(self, adoption: _Adoption, asked: Question) -> Answer | None:
        pipeline = adoption.pipeline
        accept = pipeline.decision.accept
        if not pipeline.cover.certificate and accept.min_probability is None:
            return None
        (judged,) = pipeline.judge_unaided([adoption.case])
        if not isinstance(judged, Judgement) or not judged.accepted or judged.rule:
            return None
        if not all(map(pipeline.is_sure, judged.answers.values())):
            return None
        adoption.vouched = judged
        return None if adoption.is_check else asked.answer(list(judged.scores.values()))

    def take_lessons(self, found: Climb) -> list[Taught]:
        lessons = []
        for question, adoption in self._adoptions.items():
            pipeline = adoption.pipeline
            schooling.notice_new_versions(self._space, pipeline, found.attempts)
            schooling.count(self._space, pipeline, found.attempts)
            claim = None
            if adoption.is_check and pipeline.cover.certificate:
                claim = adoption.vouched.outcome if adoption.vouched else ""
            given = found.by_model.get(pipeline.teacher or "", {}).get(question)
            answers = {pipeline.decision.outcome_question: given} if given else {}
            lessons.append(
                teaching.lesson(
                    pipeline,
                    adoption.case,
                    answers,
                    found.attempts,
                    is_check=adoption.is_check,
                    claim=claim,
                )
            )
        return [each for each in lessons if each]

    def watch(self, lessons: Sequence[Taught]) -> None:
        for adoption in self._adoptions.values():
            schooling.watch(self._space, adoption.pipeline.name, lessons)
