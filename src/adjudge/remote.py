"""The same operations as `embedded/`, carried out by a server."""

import time
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any
from urllib.parse import quote

import httpx
from pydantic import BaseModel

from adjudge.content import Record
from adjudge.errors import (
    AdjudgeError,
    InvalidInput,
    NotFound,
    Overloaded,
    Unavailable,
    error_of_type,
)
from adjudge.records import (
    AdoptRequest,
    AskRequest,
    AskResponse,
    BatchRequest,
    BatchResponse,
    Case,
    DecideRequest,
    ImportRequest,
    LabelRequest,
    ReadbackRequest,
    Receipt,
    Refusal,
    SampleRequest,
    Strict,
    Verdict,
    VerdictFilter,
    VerdictPage,
)
from adjudge.reports import (
    DecisionStatus,
    Draw,
    ImportReport,
    RecurringQuestion,
    RecurringQuestions,
)

PARALLEL_CASES = 16
BATCH_CASES, BATCH_CHARACTERS = 32, 32_000  # so that a batch is answered well within the timeout


class Remote:
    def __init__(self, url: str, api_key: str | None, admin_key: str | None, timeout: float):
        self._client = httpx.Client(base_url=url, timeout=timeout)
        self._caller_key = api_key or admin_key
        self._admin_key = admin_key
        self._longest_wait = min(30, timeout / 2)

    def close(self) -> None:
        self._client.close()

    def ask(self, request: AskRequest) -> AskResponse:
        return self._call(AskResponse, self._caller_key, "/v1/systemone", request)

    def decide(self, request: DecideRequest) -> Verdict:
        return self._call(Verdict, self._caller_key, "/decide", request)

    def decide_many(
        self, name: str, cases: Sequence[Case], *, queue: bool
    ) -> list[Verdict | InvalidInput]:
        """In a few batches side by side. Cases whose id comes again keep their order."""
        if not cases:
            return []
        ids = Counter(case.case_id for case in cases if case.case_id)
        repeats = {i: case for i, case in enumerate(cases) if ids[case.case_id or ""] > 1}
        batches = list(_in_batches({i: case for i, case in enumerate(cases) if i not in repeats}))
        results: dict[int, Verdict | InvalidInput] = {}

        def send_in_turn(some: Iterable[dict[int, Case]]) -> None:
            for batch in some:
                replies = self._decide_batch(name, [*batch.values()], queue)
                results.update(zip(batch, replies, strict=True))

        with ThreadPoolExecutor(max(2, PARALLEL_CASES * len(batches) // len(cases))) as pool:
            list(pool.map(send_in_turn, [_in_batches(repeats), *([each] for each in batches)]))
        return [results[index] for index in range(len(cases))]

    def _decide_batch(
        self, name: str, cases: list[Case], queue: bool
    ) -> list[Verdict | InvalidInput]:
        try:
            if len(cases) == 1:
                fields = cases[0].model_dump(include=set(Case.model_fields))
                return [self.decide(DecideRequest(decision=name, queue=queue, **fields))]
            request = BatchRequest(decision=name, cases=cases, queue=queue)
            reply = self._call(BatchResponse, self._caller_key, "/decide/batch", request)
        except NotFound:
            raise
        except InvalidInput as error:
            if len(cases) == 1:
                return [error]
            return [each for case in cases for each in self._decide_batch(name, [case], queue)]
        return [each if isinstance(each, Verdict) else _refused(each) for each in reply.results]

    def label(self, verdict_id: str, request: LabelRequest) -> Receipt:
        path = f"{_verdict(verdict_id)}/labels"
        return self._call(Receipt, self._admin_key, path, request)

    def readback(self, verdict_id: str, request: ReadbackRequest) -> Receipt:
        path = f"{_verdict(verdict_id)}/readback"
        return self._call(Receipt, self._admin_key, path, request)

    def receipt(self, verdict_id: str) -> Receipt:
        return self._call(Receipt, self._admin_key, _verdict(verdict_id))

    def page(self, wanted: VerdictFilter) -> VerdictPage:
        query = wanted.model_dump(mode="json", exclude_none=True)
        return self._call(VerdictPage, self._admin_key, "/verdicts", query=query)

    def retract(self, verdict_id: str) -> Receipt:
        return self._call(Receipt, self._admin_key, f"{_verdict(verdict_id)}/retract", Strict())

    def current(self, verdict_id: str, wait: float = 0) -> Verdict:
        deadline = time.monotonic() + wait
        while True:
            query = {"wait": max(0, min(self._longest_wait, deadline - time.monotonic()))}
            path = f"{_verdict(verdict_id)}/outcome"
            verdict = self._call(Verdict, self._caller_key, path, query=query)
            if not verdict.is_waiting or time.monotonic() >= deadline:
                return verdict

    def status(self, name: str) -> DecisionStatus:
        return self._call(DecisionStatus, self._admin_key, _decision(name))

    def add_labels(self, name: str, request: ImportRequest) -> ImportReport:
        return self._call(ImportReport, self._admin_key, f"{_decision(name)}/labels", request)

    def sample(self, name: str, request: SampleRequest) -> Draw:
        return self._call(Draw, self._admin_key, f"{_decision(name)}/audits", request)

    def learn(self, name: str) -> DecisionStatus:
        return self._call(DecisionStatus, self._admin_key, f"{_decision(name)}/learn", Strict())

    def recurring(self) -> list[RecurringQuestion]:
        return self._call(RecurringQuestions, self._admin_key, "/questions").questions

    def adopt(self, request: AdoptRequest) -> DecisionStatus:
        return self._call(DecisionStatus, self._admin_key, "/questions/adopt", request)

    def _call(
        self,
        kind: type[Record],
        key: str | None,
        path: str,
        body: BaseModel | None = None,
        query: dict[str, Any] | None = None,
    ) -> Record:
        headers = {"Content-Type": "application/json"}
        if key:
            headers["Authorization"] = f"Bearer {key}"
        content = body.model_dump_json() if body else None
        try:
            response = self._client.request(
                "POST" if body else "GET", path, content=content, params=query, headers=headers
            )
        except httpx.HTTPError as error:
            raise Unavailable(f"No answer from {self._client.base_url}: {error}") from error
        try:
            if response.is_success:
                return kind.model_validate_json(response.content)
            failure = _error(response.json()["detail"])
            if isinstance(failure, Overloaded):
                failure.retry_after = int(response.headers["retry-after"])
        except (ValueError, KeyError, TypeError):
            failure = Unavailable(
                f"{response.url} answered {response.status_code}, and not as Adjudge does."
            )
        raise failure


def _in_batches(cases: dict[int, Case]) -> Iterator[dict[int, Case]]:
    batch: dict[int, Case] = {}
    size = 0
    for index, case in cases.items():
        size += (own := len(case.model_dump_json()))
        if batch and (size > BATCH_CHARACTERS or len(batch) == BATCH_CASES):
            yield batch
            batch, size = {}, own
        batch[index] = case
    if batch:
        yield batch


def _refused(refusal: Refusal) -> InvalidInput:
    kind = error_of_type(refusal.error_type)
    return (kind if issubclass(kind, InvalidInput) else InvalidInput)(refusal.message)


def _verdict(verdict_id: str) -> str:
    return f"/verdicts/{quote(verdict_id, safe='')}"


def _decision(name: str) -> str:
    return f"/decisions/{quote(name, safe='')}"


def _error(detail: Any) -> AdjudgeError:
    if isinstance(detail, list):
        return InvalidInput("; ".join(problem["msg"] for problem in detail), detail)
    return error_of_type(detail["error_type"])(detail["message"])
