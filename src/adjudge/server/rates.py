"""Holds each key to its rate. The counts are this process's own."""

import time
from collections.abc import Callable, Mapping

from adjudge.errors import Overloaded

OTHERS = "*"


class Rates:
    """A token bucket for each key, which holds a second's worth of requests, and at least one."""

    def __init__(self, limits: Mapping[str, float], clock: Callable[[], float] = time.monotonic):
        self._limits, self._clock = limits, clock
        self._buckets: dict[str, tuple[float, float]] = {}  # tokens, and when they were counted

    def admit(self, name: str) -> None:
        if not (rate := self._limits.get(name) or self._limits.get(OTHERS)):
            return
        now, size = self._clock(), max(1, rate)
        tokens, counted = self._buckets.get(name, (size, now))
        tokens = min(size, tokens + (now - counted) * rate)
        if tokens < 1:
            raise Overloaded(
                f"The key {name!r} is over its limit of {rate:g} requests a second.",
                (1 - tokens) / rate,
            )
        self._buckets[name] = tokens - 1, now

    def charge(self, name: str, more: int) -> None:
        """For a batch's further cases. The key then waits until it has earned them."""
        if name in self._buckets:
            tokens, counted = self._buckets[name]
            self._buckets[name] = tokens - more, counted
