"""What a server does unasked: refits as labels arrive, and erases expired states."""

import logging
import threading
import time
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from adjudge.embedded.workspace import Workspace, label_sources
from adjudge.errors import AdjudgeError
from adjudge.ledger import examples

log = logging.getLogger("adjudge")

POLL_SECONDS = 1.0
REFIT_AT_GROWTH = 0.05
REST_PER_SECOND_OF_WORK = 3  # so that fitting takes at most a quarter of the time
STRAGGLER_SECONDS = 60
RETRY_SECONDS = 60


class Upkeep:
    def __init__(self, space: Workspace, learn: Callable[[str], None]):
        self._space = space
        self._learn = learn
        self._not_before: defaultdict[str, float] = defaultdict(time.monotonic)
        self._last_seen: dict[str, int] = {}

    @contextmanager
    def running(self) -> Iterator[None]:
        stop = threading.Event()

        def work() -> None:
            while not stop.wait(POLL_SECONDS):
                self._try("", lambda _: self._space.ledger.expire())
                self._try("", lambda _: self._space.ledger.tallies.flush())
                for name in self._space.project.decision_names():
                    self._try(name, self._refit_if_due)

        threading.Thread(target=work, name="upkeep", daemon=True).start()
        try:
            yield
        finally:
            stop.set()

    def _try(self, name: str, task: Callable[[str], None]) -> None:
        if self._not_before[name] > time.monotonic():
            return
        try:
            task(name)
        except Exception as error:
            log.error("Upkeep failed: %s", error, exc_info=not isinstance(error, AdjudgeError))
            self._not_before[name] = time.monotonic() + RETRY_SECONDS

    def _refit_if_due(self, name: str) -> None:
        space = self._space
        decision, progress = space.project.decision(name), space.standing(name).progress
        with space.ledger.database.reading() as connection:
            sources = [*label_sources(name, decision), examples.taught_to(name)]
            fresh = examples.changed_since(connection, sources, progress.fitted_through)
        started = time.monotonic()
        arriving, self._last_seen[name] = fresh != self._last_seen.get(name), fresh
        waited = started - self._not_before[name] > STRAGGLER_SECONDS
        known = progress.training + progress.evidence
        # A burst of labels is left to finish first, unless it has gone on for long.
        enough = fresh and (waited or (fresh >= REFIT_AT_GROWTH * known and not arriving))
        stale = known and (
            progress.fitted_basis != space.basis(decision) or space.has_lost_model(name, progress)
        )
        if enough or stale:
            self._learn(name)
            now = time.monotonic()
            self._not_before[name] = now + (now - started) * REST_PER_SECOND_OF_WORK
