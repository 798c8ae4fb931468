"""Joins calls from concurrent threads into one, for the model and for the ledger's commits."""

import threading
from collections.abc import Callable, Sequence
from typing import Generic, TypeVar

Item = TypeVar("Item")
Result = TypeVar("Result")


class _Call(Generic[Item, Result]):
    def __init__(self, items: Sequence[Item]):
        self.items = items
        self.results: Sequence[Result] | None = None
        self.error: Exception | None = None
        self.woken = threading.Event()


class Batcher(Generic[Item, Result]):
    """Runs `work`, one call at a time, on everything that is waiting.

    There is no worker thread and no timer. A caller that finds it idle works at once; those that
    arrive meanwhile are served together, by the first of them.
    """

    def __init__(self, work: Callable[[Sequence[Item]], Sequence[Result]]):
        self._work = work
        self._lock = threading.Lock()
        self._waiting: list[_Call[Item, Result]] = []
        self._leader: _Call[Item, Result] | None = None

    def __call__(self, items: Sequence[Item]) -> Sequence[Result]:
        call = _Call[Item, Result](items)
        with self._lock:
            self._waiting.append(call)
            self._leader = self._leader or call
        batch: list[_Call[Item, Result]] = []
        try:
            if self._leader is not call:
                call.woken.wait()
            if self._leader is call:
                with self._lock:
                    batch, self._waiting = self._waiting, []
                self._serve(batch)
        finally:
            self._leave(call, batch)
        if call.error:
            raise call.error
        assert call.results is not None
        return call.results

    def _serve(self, batch: list[_Call[Item, Result]]) -> None:
        try:
            results = self._work([item for call in batch for item in call.items])
        except Exception as error:
            for call in batch:
                call.error = error
            return
        start = 0
        for call in batch:
            call.results = results[start : start + len(call.items)]
            start += len(call.items)

    def _leave(self, call: _Call[Item, Result], batch: list[_Call[Item, Result]]) -> None:
        """Hand over the lead. After Ctrl-C, the unserved calls of other threads wait again."""
        with self._lock:
            unserved = [each for each in batch if each.results is None and each.error is None]
            self._waiting = [each for each in unserved + self._waiting if each is not call]
            for each in batch:
                if each not in unserved:
                    each.woken.set()
            if self._leader is call:
                self._leader = self._waiting[0] if self._waiting else None
                if self._leader:
                    self._leader.woken.set()
