"""`Adjudge`, the one object that programs and commands call."""

import asyncio
import os
from abc import ABC, abstractmethod
from collections.abc import Callable, Coroutine, Iterable, Mapping
from concurrent.futures import ThreadPoolExecutor
from datetime import datetime
from functools import partial, wraps
from typing import TYPE_CHECKING, Any, Concatenate, ParamSpec, Self, TypeVar

from adjudge.content import check_json, validate
from adjudge.errors import InvalidInput
from adjudge.questions import Label, Question
from adjudge.records import (
    AdoptRequest,
    Answers,
    AskRequest,
    Case,
    DecideRequest,
    ImportRequest,
    LabelledCase,
    LabelRequest,
    ReadbackRequest,
    Receipt,
    SampleRequest,
    Verdict,
    VerdictFilter,
)
from adjudge.reports import (
    DecisionStatus,
    Draw,
    ImportReport,
    RecurringQuestion,
)

if TYPE_CHECKING:
    from adjudge.embedded import Embedded
    from adjudge.remote import Remote

State = str | Mapping[str, Any] | list[Any]


class Closing(ABC):
    """Closes at the end of a `with` block."""

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    @abstractmethod
    def close(self) -> None: ...


class Adjudge(Closing):
    """Answers questions and decides cases. Safe to share between threads.

    `Adjudge()` runs in this process, on the project in `dir`, `ADJUDGE_DIR` or the current folder.
    `Adjudge(url=...)` calls a server, with the keys given or those in `ADJUDGE_API_KEY` and
    `ADJUDGE_ADMIN_KEY`.
    """

    def __init__(
        self,
        dir: str | os.PathLike[str] | None = None,
        *,
        url: str | None = None,
        api_key: str | None = None,
        admin_key: str | None = None,
        timeout: float = 120.0,
    ):
        self._backend: Embedded | Remote
        if url and dir:
            raise InvalidInput("Give `dir` or `url`, not both.")
        if url:
            from adjudge import remote

            admin_key = admin_key or os.environ.get("ADJUDGE_ADMIN_KEY") or api_key
            api_key = api_key or os.environ.get("ADJUDGE_API_KEY")
            self._backend = remote.Remote(url, api_key, admin_key, timeout)
        else:
            from adjudge import embedded, project

            self._backend = embedded.Embedded(project.Project(dir))

    def close(self) -> None:
        self._backend.close()

    def ask(
        self,
        state: State,
        questions: Mapping[str, Question | Mapping[str, Any]],
        *,
        model: str = "jev-latest",
        record: bool = True,
    ) -> Answers:
        """Answer typed questions about a state. `record=False` keeps the state off the ledger."""
        body = {"model": model, "state": state, "questions": questions, "record": record}
        reply = self._backend.ask(validate(AskRequest, body))
        return Answers(reply.answers, id=reply.x_verdict_id, model=reply.model, usage=reply.usage)

    def decide(
        self,
        decision: str | None = None,
        input: State | None = None,
        *,
        case_id: str | int | None = None,
        options: Iterable[str] | None = None,
        facts: Mapping[str, Any] | None = None,
    ) -> Verdict:
        """Decide one case, by the decision's name or by its `options`, and record the verdict."""
        body = {"decision": decision, "input": input, "case_id": case_id, "options": options}
        return self._backend.decide(validate(DecideRequest, body | {"facts": facts or {}}))

    def decide_many(
        self, decision: str, cases: Iterable[Case], *, queue: bool = False
    ) -> list[Verdict | InvalidInput]:
        """Decide cases together. One that is refused has its error in place of a verdict.

        Without `queue`, only audits go to the owner's queue.
        """
        return self._backend.decide_many(decision, [validate(Case, c) for c in cases], queue=queue)

    def label(
        self,
        verdict_id: str,
        answers: Mapping[str, Label] | None = None,
        *,
        outcome: str | None = None,
        note: str | None = None,
    ) -> Receipt:
        """Record a person's answers, or the outcome that they chose."""
        body = {"answers": answers or {}, "outcome": outcome, "note": note}
        return self._backend.label(_checked(verdict_id), validate(LabelRequest, body))

    def retract(self, verdict_id: str) -> Receipt:
        """Take back a verdict's latest label. Both stay in its history."""
        return self._backend.retract(_checked(verdict_id))

    def wait(self, verdict_id: str, timeout: float = 60) -> Verdict:
        """The case's verdict once a person has reviewed it, or as it stands after `timeout`."""
        return self._backend.current(_checked(verdict_id), timeout)

    def readback(
        self,
        verdict_id: str,
        observed: Any = None,
        *,
        outcome: str | None = None,
        note: str | None = None,
    ) -> Receipt:
        """Record what was observed afterwards. An `outcome` that differs queues the verdict."""
        body = {"observed": observed, "outcome": outcome, "note": note}
        return self._backend.readback(_checked(verdict_id), validate(ReadbackRequest, body))

    def receipt(self, verdict_id: str) -> Receipt:
        """A verdict with its state, its models' attempts and its history."""
        return self._backend.receipt(_checked(verdict_id))

    def verdicts(
        self,
        decision: str | None = None,
        *,
        case_id: str | None = None,
        outcome: str | None = None,
        model: str | None = None,
        since: datetime | str | None = None,
        until: datetime | str | None = None,
        search: str | None = None,
        queued: bool | None = None,
        overridden: bool | None = None,
        before: str | None = None,
        limit: int = 50,
    ) -> list[Verdict]:
        """Current verdicts, newest first. Pass the last one's id as `before` for the next page."""
        wanted = {"decision": decision, "case_id": case_id, "outcome": outcome, "queued": queued}
        more = {"model": model, "since": since, "until": until, "search": search}
        found: list[Verdict] = []
        while True:
            rest = {"overridden": overridden, "before": before, "limit": limit - len(found)}
            page = self._backend.page(validate(VerdictFilter, wanted | more | rest))
            found += page.verdicts
            if len(found) == limit or not (before := page.before):
                return found

    def status(self, decision: str) -> DecisionStatus:
        """A decision's definition, and how its verdicts stand."""
        return self._backend.status(_checked(decision))

    def add_labels(
        self, decision: str, cases: Iterable[LabelledCase], *, random_sample: bool = False
    ) -> ImportReport:
        """Import labelled cases. `random_sample` vouches that they are a fair sample of traffic."""
        request = validate(ImportRequest, {"cases": cases, "random_sample": random_sample})
        return self._backend.add_labels(_checked(decision), request)

    def sample(self, decision: str, cases: Iterable[Case], count: int = 300) -> Draw:
        """Queue audits drawn at random from these cases."""
        request = validate(SampleRequest, {"cases": cases, "count": count})
        return self._backend.sample(_checked(decision), request)

    def learn(self, decision: str) -> DecisionStatus:
        """Fit to the labels now, and try for a certificate. A server also does so unasked."""
        return self._backend.learn(_checked(decision))

    def recurring_questions(self) -> list[RecurringQuestion]:
        """The questions most often asked without a decision, of late."""
        return self._backend.recurring()

    def adopt(self, fingerprint: str, name: str, *, teach: bool = False) -> DecisionStatus:
        """Create a decision that learns a recurring question, and answers it from then on."""
        return self._backend.adopt(
            validate(AdoptRequest, {"fingerprint": fingerprint, "name": name, "teach": teach})
        )


def _checked(name: str) -> str:
    try:
        return str(check_json(name))
    except ValueError as error:
        raise InvalidInput(f"The name or id {error}.") from None


Arguments = ParamSpec("Arguments")
Result = TypeVar("Result")


def _awaitable(
    method: Callable[Concatenate[Adjudge, Arguments], Result],
) -> Callable[Concatenate["AsyncAdjudge", Arguments], Coroutine[Any, Any, Result]]:
    @wraps(method)
    async def call(
        self: "AsyncAdjudge", /, *args: Arguments.args, **kwargs: Arguments.kwargs
    ) -> Result:
        work = partial(method, self._judge, *args, **kwargs)
        return await asyncio.get_running_loop().run_in_executor(self._threads, work)

    return call


class AsyncAdjudge:
    """`Adjudge` for asyncio, with the same arguments and methods. Concurrent calls are batched."""

    def __init__(
        self,
        dir: str | os.PathLike[str] | None = None,
        *,
        url: str | None = None,
        api_key: str | None = None,
        admin_key: str | None = None,
        timeout: float = 120.0,
    ):
        self._judge = Adjudge(dir, url=url, api_key=api_key, admin_key=admin_key, timeout=timeout)
        self._threads = ThreadPoolExecutor(64, thread_name_prefix="adjudge")

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.close()

    async def close(self) -> None:
        await asyncio.to_thread(self._threads.shutdown)
        self._judge.close()

    ask = _awaitable(Adjudge.ask)
    decide = _awaitable(Adjudge.decide)
    decide_many = _awaitable(Adjudge.decide_many)
    label = _awaitable(Adjudge.label)
    retract = _awaitable(Adjudge.retract)
    wait = _awaitable(Adjudge.wait)
    readback = _awaitable(Adjudge.readback)
    receipt = _awaitable(Adjudge.receipt)
    verdicts = _awaitable(Adjudge.verdicts)
    status = _awaitable(Adjudge.status)
    add_labels = _awaitable(Adjudge.add_labels)
    sample = _awaitable(Adjudge.sample)
    learn = _awaitable(Adjudge.learn)
    recurring_questions = _awaitable(Adjudge.recurring_questions)
    adopt = _awaitable(Adjudge.adopt)
