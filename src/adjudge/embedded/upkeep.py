"""What a server does unasked: refits as labels arrive, keeps the ledger, and sends webhooks."""

import logging
import threading
import time
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial

from adjudge.embedded import gating, replaying
from adjudge.embedded.labelling import take_in_overrides
from adjudge.embedded.webhooks import Courier
from adjudge.embedded.workspace import Workspace, label_sources
from adjudge.ledger import chain, examples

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
        self._failures: defaultdict[str, int] = defaultdict(int)
        self._last_seen: dict[str, int] = {}

    @contextmanager
    def running(self) -> Iterator[None]:
        stop = threading.Event()

        def repeat(work: Callable[[], object]) -> None:
            while not stop.wait(POLL_SECONDS):
                work()

        # Each on its own thread: a long fit or a slow receiver must not hold up the others.
        couriers = [Courier(self._space, hook) for hook in self._space.project.settings.webhooks]
        chores = [self._keep_ledger, self._shadow, self._watch_settings]
        chores += [each.deliver for each in couriers]
        for work in (partial(_logging_faults, chore) for chore in [self._refit, *chores]):
            threading.Thread(target=repeat, args=[work], name="upkeep", daemon=True).start()
        try:
            yield
        finally:
            stop.set()

    def _keep_ledger(self) -> None:
        ledger = self._space.ledger
        chain.seal(ledger.database)
        take_in_overrides(self._space)
        gating.take_in_spool(self._space)
        ledger.tallies.flush()
        ledger.expire()

    def _watch_settings(self) -> None:
        if self._space.project.notice_settings_edit():
            log.warning("adjudge.yaml has changed. The old settings apply until a restart.")

    def _shadow(self) -> None:
        for name in self._space.project.promoted():
            replaying.shadow(self._space, name)

    def _refit(self) -> None:
        for name in self._space.project.decision_names():
            is_allowed = self._not_before[name] <= time.monotonic()
            if is_allowed and _logging_faults(partial(self._refit_if_due, name)):
                self._failures[name] = 0
            elif is_allowed:  # a fit can cost money, so one that keeps failing is tried ever less
                wait = RETRY_SECONDS * 2 ** min(self._failures[name], 6)
                self._not_before[name] = time.monotonic() + wait
                self._failures[name] += 1

    def _refit_if_due(self, name: str) -> None:
        space = self._space
        decision, progress = space.project.decision(name), space.standing(name).progress
        space.define(name, decision)  # so that the SQL view knows its outcomes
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


def _logging_faults(task: Callable[[], None]) -> bool:
    """Whether it went well."""
    try:
        task()
    except Exception:
        log.exception("Upkeep failed")
        return False
    return True
