"""Whether this server should be sent requests."""

import asyncio
import logging
import math
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

from adjudge.embedded import Embedded
from adjudge.errors import ConfigError, LedgerError, ModelError, Unavailable

log = logging.getLogger("adjudge")

CHECK_LASTS_SECONDS = 1  # the route needs no key, so callers must not set the pace of writes
CHECK_WAIT_SECONDS = 3
# A nearly full disk can take the check's small write and still refuse a verdict.
FAILURE_COUNTS_SECONDS = 3
_NO_LEDGER = "The ledger cannot be written."


class Health:
    def __init__(self, service: Embedded):
        self._service = service
        self.closes_at = math.inf  # on the monotonic clock, once told to stop
        self._ledger_failed = self._checked = -math.inf
        self._models_in_doubt = False  # they were loaded and run before the port opened
        self._thread = ThreadPoolExecutor(1, thread_name_prefix="readiness")
        self._check: asyncio.Future[str | None] | None = None

    @property
    def is_stopping(self) -> bool:
        return self.closes_at < math.inf

    def note(self, error: Exception) -> None:
        """What a request ran into."""
        if isinstance(error, LedgerError):
            self._ledger_failed = time.monotonic()
        elif isinstance(error, ModelError):
            self._models_in_doubt = True

    async def problem(self) -> str | None:
        """Anyone may read it, so its cause goes to the log."""
        now = time.monotonic()
        if self.is_stopping:
            return "The server is stopping."
        if now - self._ledger_failed < FAILURE_COUNTS_SECONDS:
            return _NO_LEDGER
        if not self._check or (self._check.done() and now - self._checked > CHECK_LASTS_SECONDS):
            self._checked = now
            self._check = asyncio.wrap_future(self._thread.submit(self._find_problem))
        done, _ = await asyncio.wait([self._check], timeout=CHECK_WAIT_SECONDS)
        return done.pop().result() if done else "The ledger or a model is not answering."

    def _find_problem(self) -> str | None:
        try:
            # A real write: a locked, full or read-only ledger can still be read.
            self._service.ledger.tallies.add("server/readiness", checks=1)
            self._service.ledger.tallies.flush()
            if self._models_in_doubt:
                with suppress(ConfigError):  # one broken decision does not stop the others
                    self._service.warm()
                self._models_in_doubt = False
        except Unavailable as error:
            log.error("The server is not ready", exc_info=error)
            return _NO_LEDGER if isinstance(error, LedgerError) else "A model cannot be run."
        return None
