"""Answers questions by putting their hypotheses to the entailment model, within its limits."""

from collections import ChainMap
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from itertools import islice
from typing import Any, NamedTuple, Protocol

import numpy as np
from pydantic import TypeAdapter

from adjudge.errors import InvalidInput, TooManyTokens
from adjudge.models.base import Query, Reply
from adjudge.models.comparing import Comparison, Relation, is_prose, text_fields, with_deeper
from adjudge.models.engine.encoders import Embedder, Entailment, Floats
from adjudge.models.hypotheses import (
    CROWDED_WEIGHTS,
    Options,
    Pair,
    Plan,
    is_catch_all,
    length_drift,
    plan,
)
from adjudge.models.relations import relation
from adjudge.models.signals import signals_of
from adjudge.models.text import named_fields, render, with_mentioned
from adjudge.questions import Answer, Question
from adjudge.records import Usage

STATE_AND_QUESTION_TOKENS = 32_768
REQUEST_TOKENS = 65_536
LONG_CONTEXT_TOKENS = 262_144
# Each hypothesis reads the whole state, so the work is about their product.
MAX_TOKENS_READ = 1_000_000
MAX_CHARACTERS_PER_TOKEN = 16
PIECE, TOKENS_PER_CUT = 32_768, 16  # characters; and the most that cutting a word may add
IN_DOUBT = 0.6
CLOSE_CALL = 0.72  # of the top answer's probability
KEPT_RIVAL_PAIRS = 20_000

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
    pairs: Sequence[Pair] = ()
    breadth: Floats | int = 0
    windows: int = 0
    answer: Answer | None = None

    def conclude(self, judged: "Mapping[Pair, Judged]") -> None:
        odds = np.array([judged[pair].odds for pair in self.pairs]) - self.breadth
        self.windows = max((judged[pair].windows for pair in self.pairs), default=0)
        self.answer = self.question.answer(self.plan.probabilities(odds, self.nearness))

    def close_calls(self) -> Sequence[Pair]:
        """The pairs whose rounding in int8 could change which answer is on top."""
        if not self.answer or signals_of(self.question):  # then it is only a term of the answer
            return ()
        shares = list(self.answer.distribution.values())
        least = CLOSE_CALL * max(shares)
        close = [share >= least for share in shares]
        if sum(close) < 2:
            return ()
        if isinstance(self.plan, Options):
            return self.plan.contending(self.pairs, self.nearness, close)
        return self.pairs

    @property
    def in_doubt(self) -> bool:
        return not self.answer or self.answer.sureness < IN_DOUBT or is_catch_all(self.answer.top)


class Networks(Protocol):
    @property
    def entailment(self) -> Entailment: ...

    @property
    def embedder(self) -> Embedder: ...

    def version(self) -> str: ...


class Reader:
    def __init__(self, networks: Networks, shortlist: int):
        self._networks, self._shortlist = networks, shortlist
        self._plan = lru_cache(maxsize=1024)(self._make_plan)
        self._rival_odds: dict[Pair, float] = {}  # they depend on the question alone

    def answer(self, queries: Sequence[Query]) -> list[Reply | InvalidInput]:
        tokenize = lru_cache(maxsize=None)(self._networks.entailment.tokenize)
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

    def compares(self, question: Question, state: Any) -> bool:
        task, _ = self._task(question, question.model_dump_json(), state, text_fields(state), "")
        return isinstance(task.plan, Comparison)

    def _make_plan(
        self, question_json: str, fields: tuple[str, ...], texts: tuple[tuple[str, bool], ...]
    ) -> tuple[Plan | Relation, int]:
        question = _QUESTION.validate_json(question_json)
        wording = render(question.model_dump(include={"instructions", "criteria"}))
        if isinstance(question.criteria, dict):
            wording += " ".join(name for name, text in question.criteria.items() if text is None)
        size = len(self._networks.entailment.tokenize(wording))
        if len(texts) > 1 and (related := relation(question, dict(texts))):
            return related, size
        planned = plan(question, fields, self._shortlist)
        is_crowded = isinstance(planned, Options) and planned.weights == CROWDED_WEIGHTS
        if isinstance(planned, Options) and is_crowded and size <= STATE_AND_QUESTION_TOKENS:
            planned = planned.with_rivals(self._networks.embedder.embed_cached(planned.topics))
        return planned, size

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
        tasks, own = {}, text_fields(query.state)
        to_read = 0
        for name, question in query.questions.items():
            task, size = self._task(question, sources[name], query.state, own, whole)
            sent += size
            if state_size + size > each_limit or sent > limit:
                raise TooManyTokens(
                    f"The state has {state_size:,} tokens, and {sent:,} with its questions up to "
                    f"{name!r}. Limits: {each_limit:,} with one question, {limit:,} with all."
                )
            to_read += self._work(task, state_size, size, tokenize)
            tasks[name] = task
        if to_read > MAX_TOKENS_READ:
            raise TooManyTokens(
                f"Reading this state once for each option takes about {to_read:,} tokens; the "
                f"limit is {MAX_TOKENS_READ:,}. Send a shorter state or fewer questions."
            )
        return tasks, sent

    def _task(
        self, question: Question, source: str, state: Any, own: dict[str, str], whole: str
    ) -> tuple[_Task, int]:
        """Also gives the question's size in tokens."""
        fields = named_fields(source, state)
        texts = with_deeper(own, fields)
        # Only small plans are kept, so that the cache cannot grow large.
        make = self._plan if len(source) + sum(map(len, texts)) < 20_000 else self._make_plan
        shapes = tuple((path, is_prose(text)) for path, text in texts.items())
        planned, size = make(source, tuple(fields), shapes)
        if isinstance(planned, Relation):
            levels = len(question.outcomes) if question.type == "score" else 0
            compared = Comparison.of(planned, texts, levels)
            return _Task(question, compared, compared.source, compared.source), size
        text = render(with_mentioned(fields, question.instructions, state)) or whole
        return _Task(question, planned, text, whole), size

    def _work(self, task: _Task, state_size: int, question_size: int, tokenize: _Tokenize) -> int:
        """About how many tokens the model will read."""
        room = self._networks.entailment.room
        if isinstance(task.plan, Comparison):  # each window of one field meets each of the other
            sizes = (
                map(len, map(tokenize, each)) for each in task.plan.pairs(task.text, task.nearness)
            )
            return sum((a + b) * (1 + 4 * min(a, b) // room) for a, b in sizes)
        options = min(len(task.question.outcomes), self._shortlist)
        return state_size * (
            (1 if task.question.type == "noul" else options) + question_size // room
        )

    def _is_surely_over(self, text: str, limit: int) -> bool:
        """Counts piece by piece, so that a huge text is refused without reading all of it."""
        count = 0
        for start in range(0, len(text) if len(text) > limit else 0, PIECE):
            count += (
                len(self._networks.entailment.tokenize(text[start : start + PIECE]))
                - TOKENS_PER_CUT
            )
            if count > limit:
                return True
        return False

    def _read(self, tasks: list[_Task], tokenize: _Tokenize) -> None:
        self._measure_nearness([task for task in tasks if task.plan.topics])
        for task in tasks:
            task.pairs = task.plan.pairs(task.text, task.nearness)
        rivalries = [
            task.plan.rival_pairs(task.nearness) if isinstance(task.plan, Options) else []
            for task in tasks
        ]
        if len(kept := self._rival_odds) > KEPT_RIVAL_PAIRS:
            kept = self._rival_odds = {}
        new = [pair for pairs in rivalries for pair in pairs if pair not in kept]
        wanted = [*new, *(pair for task in tasks for pair in task.pairs)]
        judged = judge_pairs(self._networks.entailment, wanted, tokenize)
        kept.update((pair, judged[pair].odds) for pair in new)
        for task, rivalry in zip(tasks, rivalries, strict=True):
            task.breadth = Options.breadth([kept[pair] for pair in rivalry]) if rivalry else 0
            task.conclude(judged)
        if finer := self._networks.entailment.finer:
            close = [(task, pairs) for task in tasks if (pairs := task.close_calls())]
            again = judge_pairs(finer, [pair for _, pairs in close for pair in pairs], tokenize)
            for task, pairs in close:  # each sees only its own, whatever else was in the batch
                task.conclude(ChainMap({pair: again[pair] for pair in pairs}, judged))

    def _measure_nearness(self, tasks: list[_Task]) -> None:
        texts = list(dict.fromkeys(task.text for task in tasks))
        if not texts:
            return
        vectors, starts = self._networks.embedder.embed_windows(
            self._networks.embedder.tokenize_all(texts)
        )
        by_text = dict(zip(texts, np.split(vectors, starts[1:]), strict=True))
        for task in tasks:
            topics = self._networks.embedder.embed_cached(task.plan.topics)
            task.nearness = (by_text[task.text] @ topics.T).max(axis=0)

    def _reply(self, tasks: dict[str, _Task], sent: int) -> Reply:
        detail: dict[str, Any] = {
            "hypotheses": sum(len(task.pairs) for task in tasks.values()),
            "windows": max(task.windows for task in tasks.values()),
        }
        plans = {name: task.plan for name, task in tasks.items()}
        if compared := {n: str(each) for n, each in plans.items() if isinstance(each, Comparison)}:
            detail["compared"] = compared
        answers = {name: task.answer for name, task in tasks.items() if task.answer}
        return Reply(answers, self._networks.version(), Usage(input_tokens=sent), detail=detail)


class Judged(NamedTuple):
    odds: float
    windows: int


def judge_pairs(
    model: Entailment, pairs: Sequence[Pair], tokenize: _Tokenize
) -> dict[Pair, Judged]:
    """A hypothesis holds if any window of its premise supports it."""
    framed = {pair: model.pairs(*map(tokenize, pair)) for pair in dict.fromkeys(pairs)}
    odds = iter(model.log_odds([each for windows in framed.values() for each in windows]).tolist())
    return {
        pair: Judged(
            max(islice(odds, len(windows))) - length_drift(len(tokenize(pair[0]))), len(windows)
        )
        for pair, windows in framed.items()
    }
