"""What keeps an upstream from being called: its failures, and its budget."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import UTC, date, datetime

from adjudge.models.base import Meter
from adjudge.models.upstreams.failures import Failure, NotSent

FAILURES_IN_A_ROW = 5
FIRST_REST, LONGEST_REST = 5.0, 120.0


class Breaker:
    """After a run of failed cases the upstream rests. Then one case at a time tries it."""

    def __init__(self) -> None:
        self._failures = 0
        self._rest = 0.0
        self._until = 0.0
        self._probing = False

    @contextmanager
    def guarding(self) -> Iterator[None]:
        is_probe = bool(self._rest)
        if is_probe and (self._probing or time.monotonic() < self._until):
            raise NotSent(f"it is not being called, after {self._failures} failures in a row")
        self._probing = is_probe
        try:
            yield
        except Failure as failure:
            self._failures += failure.counts
            trips = is_probe or (self._failures >= FAILURES_IN_A_ROW and not self._rest)
            if failure.counts and trips:
                self._rest = min(LONGEST_REST, 2 * self._rest or FIRST_REST)
                self._until = time.monotonic() + self._rest
            raise
        else:
            self._failures, self._rest = 0, 0.0
        finally:
            self._probing &= not is_probe


class Budget:
    """Dollars a day, in UTC. Calls in flight hold their likely cost, so a burst cannot pass it."""

    def __init__(self, name: str, limit: float | None, meter: Meter):
        self._scope, self._limit, self._meter = f"models/{name}", limit, meter
        self._spent: dict[date, float] = {}
        self._held = 0.0

    def look_up(self) -> float:
        """Reads the ledger, which other processes add to. Not for the event loop."""
        return 0.0 if self._limit is None else self._meter.today(self._scope, "cost")

    def note(self, spent: float) -> float:
        today = datetime.now(UTC).date()
        self._spent = {today: max(spent, self._spent.get(today, 0.0))}
        return self._spent[today]

    @contextmanager
    def holding(self, estimate: float) -> Iterator[None]:
        if self._limit is not None:
            spent = self.note(0.0)
            if spent >= self._limit or spent + self._held + estimate > self._limit:
                raise NotSent(f"the daily_budget of ${self._limit:g} is spent")
        self._held += estimate
        try:
            yield
        finally:
            self._held -= estimate

    def charge(self, cost: float) -> None:
        self.note(self.note(0.0) + cost)
        self._meter.add(self._scope, calls=1, cost=cost)
