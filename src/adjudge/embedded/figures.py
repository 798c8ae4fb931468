"""What the console shows of a decision. No query here reads more than a bounded share."""

from collections import Counter
from dataclasses import dataclass

import numpy as np

from adjudge.embedded import reporting
from adjudge.embedded.workspace import Workspace
from adjudge.learning.quality import quality
from adjudge.ledger import queries, queue
from adjudge.reports import DecisionStatus, Quality

DAYS = 14
LATEST_TIMED, LATEST_REVIEWED = 500, 1000
ENOUGH_AUDITS = 30
LEAST_GROWTH = 5


@dataclass(frozen=True)
class Figures:
    status: DecisionStatus
    days: dict[str, Counter[str]]
    waiting_since: str | None
    median_ms: float
    p95_ms: float
    cost: float
    quality: dict[str, Quality]  # by where the labels came from, the fairest first

    @property
    def week(self) -> dict[str, int]:
        names, days = ("verdicts", "accepted", "arrived", "reviewed"), [*self.days.values()][-7:]
        return {name: sum(day[name] for day in days) for name in names}

    @property
    def busiest(self) -> int:
        return max(day[name] for day in self.days.values() for name in ("arrived", "reviewed"))

    @property
    def falls_behind(self) -> bool:
        arrived, reviewed = self.week["arrived"], self.week["reviewed"]
        return min(self.status.queued, arrived - reviewed) >= max(LEAST_GROWTH, reviewed / 20)


def figures(space: Workspace, name: str) -> Figures:
    with space.ledger.database.reading() as connection:
        timed = queries.latest(
            connection, name, ["attempts", "model"], LATEST_TIMED, labelled=False
        )
        parts = ["sureness", "chosen", "audit", "attempts[0].model"]
        reviewed = queries.latest(connection, name, parts, LATEST_REVIEWED, labelled=True)
        days, since = queue.by_day(connection, name, DAYS), queue.waiting_since(connection, name)
    times = [sum(each["ms"] for each in attempts) for _, (attempts, _) in timed if attempts]
    rows = [
        (-1 if sureness is None else sureness, chosen, truth, audit)
        for truth, (sureness, chosen, audit, model) in reviewed
        if chosen and model
    ]
    audits = [row for row in rows if row[3]]

    def measured(some: list[tuple[float, str, str, bool]]) -> Quality:
        return quality([r[0] for r in some], [r[1] for r in some], [r[2] for r in some])

    sources = {
        "audits": measured(audits) if len(audits) >= ENOUGH_AUDITS else None,
        "training": space.standing(name).progress.quality,
        "reviews": measured(rows) if rows else None,
    }
    return Figures(
        status=reporting.status(space, name, suggest=False),
        days=days,
        waiting_since=since,
        median_ms=float(np.median(times or [0])),
        p95_ms=float(np.percentile(times or [0], 95)),
        cost=space.ledger.tallies.totals(name)["cost"],
        quality={source: each for source, each in sources.items() if each},
    )
