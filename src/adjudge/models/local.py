"""`local`: answers any question with no training, from an entailment model on the CPU."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property

from adjudge.errors import InvalidInput
from adjudge.models.base import FOREIGN, Query, Reply
from adjudge.models.engine.encoders import SINGLES_BEFORE_FIXING, Embedder, Entailment
from adjudge.models.engine.files import identity
from adjudge.models.engine.runtime import resolve
from adjudge.models.languages import is_foreign
from adjudge.models.reading import Reader
from adjudge.models.settings import MULTILINGUAL, LocalSettings
from adjudge.models.signals import ENTAILS, READING, parse, signals_of
from adjudge.models.text import named_fields, render
from adjudge.models.weighing import Scales, Weighing
from adjudge.questions import Answer, Choice, Question

METHOD = 2  # raise it when the same weights would give other answers
A_GUESS = 0.55  # the most that an answer about a text that the model cannot read may claim


def _uses(question: Question, *functions: str) -> bool:
    signals = signals_of(question)
    return not signals or any(parse(term).function in functions for term in signals)


def _reads_foreign(query: Query) -> bool:
    """A field that a question names is read alone, however much English lies around it."""
    asked = [each for each in query.questions.values() if _uses(each, READING, ENTAILS)]
    named = named_fields("\n".join(render(each.instructions) for each in asked), query.state)
    parts = [query.state, *({path: value} for path, value in named.items())]
    return bool(asked) and any(map(is_foreign, parts))


class LocalModel:
    def __init__(self, settings: LocalSettings):
        self.settings = settings
        self.reader = Reader(self, settings.shortlist)
        self._scales = Scales(lambda: self.embedder, lambda: self.entailment)
        self._multilingual: LocalModel | None = None
        if settings.language_policy == "multilingual":
            other = settings.model_copy(update={**MULTILINGUAL, "other_languages": "same"})
            self._multilingual = LocalModel(other)

    @cached_property
    def entailment(self) -> Entailment:
        return Entailment.shared(self.settings.model, self.settings.runtime, self.settings.threads)

    @cached_property
    def embedder(self) -> Embedder:
        return Embedder.shared(self.settings.embedder, self.settings.runtime, self.settings.threads)

    def version(self) -> str:
        return self._version

    @cached_property
    def _version(self) -> str:
        settings = self.settings
        others = self._multilingual.weights if self._multilingual else settings.language_policy
        method = f"method-{METHOD}.{settings.shortlist}"
        return f"{self.weights} {resolve(settings.runtime)} {method} {others}"

    @cached_property
    def weights(self) -> str:
        return f"{identity(self.settings.model)} {identity(self.settings.embedder)}"

    def warm(self) -> None:
        """Load both networks and run them once, since a first run is slow."""
        for _ in range(SINGLES_BEFORE_FIXING):
            self.embedder.embed(["A test."])
        self.answer([Query("A test.", {"test": Choice(criteria={"one": None, "two": None})})])
        if self._multilingual:
            self._multilingual.warm()

    def answer(self, queries: Sequence[Query]) -> list[Reply | InvalidInput]:
        if self.settings.language_policy == "same":
            return self._answer(queries)
        foreign = [_reads_foreign(query) for query in queries]
        if not self._multilingual:
            found = zip(queries, self._answer(queries), foreign, strict=True)
            return [_doubted(query, reply) if is_so else reply for query, reply, is_so in found]
        by_language = [
            iter(
                model._answer([q for q, is_so in zip(queries, foreign, strict=True) if is_so == n])
            )
            for n, model in enumerate((self, self._multilingual))
        ]
        replies = (next(by_language[is_so]) for is_so in foreign)
        return [replace(r, version=self._version) if isinstance(r, Reply) else r for r in replies]

    def _answer(self, queries: Sequence[Query]) -> list[Reply | InvalidInput]:
        if not queries:
            return []  # without loading networks that nothing needs
        if not any(signals_of(each) for query in queries for each in query.questions.values()):
            return self.reader.answer(queries)
        to_read = {
            index: replace(query, questions=asked)
            for index, query in enumerate(queries)
            if (asked := {name: q for name, q in query.questions.items() if _uses(q, READING)})
        }
        read = self.reader.answer([*to_read.values()]) if to_read else []
        replies = dict.fromkeys(range(len(queries)), Reply(version=self._version))
        refusals: dict[int, InvalidInput] = {}
        for index, reply in zip(to_read, read, strict=True):
            if isinstance(reply, InvalidInput):
                refusals[index] = reply
            else:
                replies[index] = reply
        weighings = {}
        for index in replies.keys() - refusals.keys():
            try:
                weighings[index] = Weighing(queries[index], replies[index].answers)
            except InvalidInput as error:
                refusals[index] = error
        for index, found in zip(weighings, self._scales.weigh([*weighings.values()]), strict=True):
            replies[index] = replace(replies[index], answers={**replies[index].answers, **found})
        return [refusals.get(index, reply) for index, reply in replies.items()]


def _doubted(query: Query, reply: Reply | InvalidInput) -> Reply | InvalidInput:
    """A caller of /v1/systemone sees no doubt, so the probabilities must show it too."""
    if isinstance(reply, InvalidInput):
        return reply
    unread = {
        name: _flattened(question, reply.answers[name])
        for name, question in query.questions.items()
        if _uses(question, READING, ENTAILS) and len(question.outcomes) > 1
    }
    return replace(
        reply, answers={**reply.answers, **unread}, doubts=dict.fromkeys(unread, FOREIGN)
    )


def _flattened(question: Question, answer: Answer) -> Answer:
    chance = 1 / len(question.outcomes)
    kept = (A_GUESS - chance) / (1 - chance)
    return question.answer([chance + kept * (p - chance) for p in answer.distribution.values()])
