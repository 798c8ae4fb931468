"""Decides waiting requests together, where a case costs less than a thread of its own would."""

import asyncio
from collections import Counter, defaultdict
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import Any

from adjudge.embedded import Embedded
from adjudge.records import DecideRequest, Verdict

MOST_BYTES = 4096  # a longer case would hold up the others
MOST_CASES = 64
# While one batch waits for the model or the disk, another has the interpreter.
IN_FLIGHT = 2
FEWEST_BESIDE_ANOTHER = 12

_Key = tuple[str, bool]
_Waiting = tuple[DecideRequest, "asyncio.Future[Verdict]"]


class Joining:
    """There is no timer: a request that finds a place free starts at once."""

    def __init__(self, service: Embedded):
        self._service = service
        self._threads = ThreadPoolExecutor(thread_name_prefix="batch")
        self._waiting: defaultdict[_Key, list[_Waiting]] = defaultdict(list)
        self._running: Counter[_Key] = Counter()

    def takes(self, request: DecideRequest) -> bool:
        return not request.options and self._service.is_quick.get(request.decision or "", False)

    def decide(self, request: DecideRequest) -> "asyncio.Future[Verdict]":
        key = request.decision or "", request.queue
        verdict: asyncio.Future[Verdict] = asyncio.get_running_loop().create_future()
        self._waiting[key].append((request, verdict))
        self._start(key)
        return verdict

    def _start(self, key: _Key) -> None:
        waiting = self._waiting[key]
        running = self._running[key]
        if running < IN_FLIGHT and len(waiting) >= (FEWEST_BESIDE_ANOTHER if running else 1):
            batch, waiting[:MOST_CASES] = waiting[:MOST_CASES], []
            self._running[key] += 1
            work = partial(self._service.decide_many, key[0], [r for r, _ in batch], queue=key[1])
            started = asyncio.get_running_loop().run_in_executor(self._threads, work)
            started.add_done_callback(partial(self._finish, key, batch))

    def _finish(self, key: _Key, batch: list[_Waiting], done: "asyncio.Future[Any]") -> None:
        self._running[key] -= 1
        self._start(key)
        results: list[Any] = [done.exception()] * len(batch) if done.exception() else done.result()
        for (_, verdict), result in zip(batch, results, strict=True):
            if verdict.cancelled():
                continue
            if isinstance(result, BaseException):
                verdict.set_exception(result)
            else:
                verdict.set_result(result)
