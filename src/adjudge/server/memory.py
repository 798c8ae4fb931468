"""Bounds the memory that the bodies of all requests in progress take together."""

import threading
from typing import ClassVar, Self

from adjudge.errors import Overloaded

MAX_HELD_BYTES = 320 * 2**20  # room for the largest request that the other limits allow
ALWAYS_ALLOWED_BYTES = 64 * 1024  # so that large requests cannot crowd out ordinary ones


class Share:
    """One request's part, which it holds until its `with` block ends."""

    _lock: ClassVar[threading.Lock] = threading.Lock()
    _held: ClassVar[int] = 0

    def __init__(self) -> None:
        self._own = 0

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        with Share._lock:
            Share._held -= self._own

    def take(self, size: int) -> None:
        with Share._lock:
            if Share._held + size > MAX_HELD_BYTES and self._own + size > ALWAYS_ALLOWED_BYTES:
                raise Overloaded("Too many large requests are in progress. Try again shortly.")
            Share._held += size
            self._own += size
