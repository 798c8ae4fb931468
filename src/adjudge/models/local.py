"""`local`: answers any question with no training, from an entailment model on the CPU."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, lru_cache

import numpy as np
from pydantic import TypeAdapter

from adjudge.errors import InvalidInput, TooManyTokens
from adjudge.models.base import Query, Reply
from adjudge.models.engine.encoders import SINGLES_BEFORE_FIXING, Embedder, Entailment, Floats
from adjudge.models.engine.files import identity
from adjudge.models.engine.packing import Tokens
from adjudge.models.engine.runtime import resolve
from adjudge.models.hypotheses import Plan, is_catch_all, length_drift, plan
from adjudge.models.settings import LocalSettings
from adjudge.models.signals import READING, signals_of
from adjudge.models.text import named_fields, render, with_mentioned
from adjudge.models.weighing import Scales, Weighing
from adjudge.questions import Answer, Choice, Question
from adjudge.records import Usage

METHOD = 1  # raise it when the same weights would give other answers
STATE_AND_QUESTION_TOKENS = 32_768
REQUEST_TOKENS = 65_536
LONG_CONTEXT_TOKENS = 262_144
# Each hypothesis reads the whole state, so the work is about their product.
MAX_TOKENS_READ = 1_000_000
MAX_CHARACTERS_PER_TOKEN = 16
PIECE, TOKENS_PER_CUT = 32_768, 16  # characters; and the most that cutting a word may add
IN_DOUBT = 0.6

_Tokenize = Callable[[str], list[int]]
_QUESTION: TypeAdapter[Question] = TypeAdapter(Question)


@dataclass
class _Task:
    """One question about one text."""

    question: Question
    plan: Plan
    text: str
    whole_text: str
    nearness: Floats = field(default_factory=lambda: np.empty(0))
    hypotheses: Sequence[str] = ()
    windows: int = 0
    answer: Answer | None = None

    @property
    def in_doubt(self) -> bool:
        return not self.answer or self.answer.sureness < IN_DOUBT or is_catch_all(self.answer.top)


def _is_read(question: Question) -> bool:
    signals = signals_of(question)
    return not signals or READING in signals


class LocalModel:
    def __init__(self, settings: LocalSettings):
        self.settings = settings
        self._plan = lru_cache(maxsize=1024)(self._make_plan)
        self._scales = Scales(lambda: self.embedder, lambda: self.entailment)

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
        return f"{self.weights} {resolve(settings.runtime)} method-{METHOD}.{settings.shortlist}"

    @cached_property
    def weights(self) -> str:
        return f"{identity(self.settings.model)} {identity(self.settings.embedder)}"

    def warm(self) -> None:
        """Load both networks and run them once, since a first run is slow."""
        for _ in range(SINGLES_BEFORE_FIXING):
            self.embedder.embed(["A test."])
        self.answer([Query("A test.", {"test": Choice(criteria={"one": None, "two": None})})])

    def answer(self, queries: Sequence[Query]) -> list[Reply | InvalidInput]:
        if not any(signals_of(each) for query in queries for each in query.questions.values()):
            return self._answer_by_reading(queries)
        to_read = {
            index: replace(query, questions=asked)
            for index, query in enumerate(queries)
            if (asked := {name: q for name, q in query.questions.items() if _is_read(q)})
        }
        read = self._answer_by_reading([*to_read.values()]) if to_read else []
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

    def _answer_by_reading(self, queries: Sequence[Query]) -> list[Reply | InvalidInput]:
        tokenize = lru_cache(maxsize=None)(self.entailment.tokenize)
        prepared: list[tuple[dict[str, _Task], int] | InvalidInput] = []
        for query in queries:
            try:
                prepared.append(self._prepare(query, tokenize))
            except InvalidInput as error:
                prepared.append(error)
        tasks = [task for each in prepared if isinstance(each, tuple) for task in each[0].values()]
        self._read(tasks, tokenize)
        # Named fields are read alone, and the rest of the state only if they leave doubt.
        doubtful = [task for task in tasks if task.text != task.whole_text and task.in_doubt]
        for task in doubtful:
            task.text = task.whole_text
        self._read(doubtful, tokenize)
        return [self._reply(*each) if isinstance(each, tuple) else each for each in prepared]

    def _make_plan(self, question_json: str, fields: tuple[str, ...]) -> tuple[Plan, int]:
        question = _QUESTION.validate_json(question_json)
        wording = render(question.model_dump(include={"instructions", "criteria"}))
        if isinstance(question.criteria, dict):
            wording += " ".join(name for name, text in question.criteria.items() if text is None)
        size = len(self.entailment.tokenize(wording))
        return plan(question, fields, self.settings.shortlist), size

    def _prepare(self, query: Query, tokenize: _Tokenize) -> tuple[dict[str, _Task], int]:
        """Plan each question, and count the tokens that were sent, within the limits."""
        each_limit = LONG_CONTEXT_TOKENS if query.long_context else STATE_AND_QUESTION_TOKENS
        limit = LONG_CONTEXT_TOKENS if query.long_context else REQUEST_TOKENS
        whole = render(query.state)
        sources = {name: each.model_dump_json() for name, each in query.questions.items()}
        if len(whole) + sum(map(len, sources.values())) > limit * MAX_CHARACTERS_PER_TOKEN:
            raise TooManyTokens(f"The state and questions are over the limit of {limit:,} tokens.")
        if self._is_surely_over(whole, 2 * each_limit):  # a nearer miss is told its exact size
            raise TooManyTokens(f"The state is over the limit of {each_limit:,} tokens.")
        sent = state_size = len(tokenize(whole))
        tasks = {}
        to_read = 0
        for name, question in query.questions.items():
            fields = named_fields(sources[name], query.state)
            # Only small plans are kept, so that the cache cannot grow large.
            make = self._plan if len(sources[name]) < 20_000 else self._make_plan
            question_plan, size = make(sources[name], tuple(fields))
            sent += size
            if state_size + size > each_limit or sent > limit:
                raise TooManyTokens(
                    f"The state has {state_size:,} tokens, and {sent:,} with its questions up to "
                    f"{name!r}. Limits: {each_limit:,} with one question, {limit:,} with all."
                )
            hypotheses = min(len(question.outcomes), self.settings.shortlist)
            to_read += state_size * (1 if question.type == "noul" else hypotheses)
            to_read += state_size * (size // self.entailment.room)
            text = render(with_mentioned(fields, question.instructions, query.state)) or whole
            tasks[name] = _Task(question, question_plan, text, whole)
        if to_read > MAX_TOKENS_READ:
            raise TooManyTokens(
                f"Reading this state once for each option takes about {to_read:,} tokens; the "
                f"limit is {MAX_TOKENS_READ:,}. Send a shorter state or fewer questions."
            )
        return tasks, sent

    def _is_surely_over(self, text: str, limit: int) -> bool:
        """Counts piece by piece, so that a huge text is refused without reading all of it."""
        count = 0
        for start in range(0, len(text) if len(text) > limit else 0, PIECE):
            count += len(self.entailment.tokenize(text[start : start + PIECE])) - TOKENS_PER_CUT
            if count > limit:
                return True
        return False

    def _read(self, tasks: list[_Task], tokenize: _Tokenize) -> None:
        self._measure_nearness([task for task in tasks if task.plan.topics])
        pairs: list[Tokens] = []
        spans: dict[tuple[str, str], slice] = {}
        for task in tasks:
            task.hypotheses = task.plan.hypotheses(task.nearness)
            for hypothesis in task.hypotheses:
                if (task.text, hypothesis) not in spans:
                    framed = self.entailment.pairs(tokenize(task.text), tokenize(hypothesis))
                    spans[task.text, hypothesis] = slice(len(pairs), len(pairs) + len(framed))
                    pairs += framed
        odds = self.entailment.log_odds(pairs)
        for task in tasks:
            # A hypothesis holds if any window supports it.
            read = [odds[spans[task.text, hypothesis]] for hypothesis in task.hypotheses]
            best = np.array([each.max() for each in read])
            best -= length_drift(len(tokenize(task.text)))
            task.windows = max(map(len, read), default=0)
            task.answer = task.question.answer(task.plan.probabilities(best, task.nearness))

    def _measure_nearness(self, tasks: list[_Task]) -> None:
        texts = list(dict.fromkeys(task.text for task in tasks))
        if not texts:
            return
        vectors, starts = self.embedder.embed_windows([*map(self.embedder.tokenize, texts)])
        by_text = dict(zip(texts, np.split(vectors, starts[1:]), strict=True))
        for task in tasks:
            topics = self.embedder.embed_cached(task.plan.topics)
            task.nearness = (by_text[task.text] @ topics.T).max(axis=0)

    def _reply(self, tasks: dict[str, _Task], sent: int) -> Reply:
        detail = {
            "hypotheses": sum(len(task.hypotheses) for task in tasks.values()),
            "windows": max(task.windows for task in tasks.values()),
        }
        answers = {name: task.answer for name, task in tasks.items() if task.answer}
        return Reply(answers, self._version, Usage(input_tokens=sent), detail=detail)
