"""Takes a file's rows through the pipeline a batch at a time, and writes each one's result."""

from collections import deque
from collections.abc import Callable, Generator, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import closing
from dataclasses import dataclass
from itertools import islice
from math import ceil
from pathlib import Path
from typing import NamedTuple, Protocol

from adjudge.backlog.journal import Journal, Result, journal_of
from adjudge.backlog.survey import Survey, survey
from adjudge.casefiles.cases import columns_of, without_labels
from adjudge.casefiles.reading import Row, read_cases
from adjudge.casefiles.writing import is_table, writer
from adjudge.embedded.deciding import Plan, conclude, is_overtaken, look_up
from adjudge.embedded.workspace import Workspace
from adjudge.errors import InvalidInput
from adjudge.ledger import recording
from adjudge.ledger.recording import Draft
from adjudge.records import Case, Judgement, Verdict

# A batch is a hundredth of the file, within these limits. It is the most work that a kill loses.
FEWEST_ROWS, MOST_ROWS = 64, 512
AHEAD = 2
_ADDED = ("outcome", "accepted", "chosen", "reason", "id", "error")

Judged = list[Judgement | InvalidInput]


class Batch(NamedTuple):
    rows: list[Row]
    cases: list[Case | InvalidInput]
    plan: Plan

    @property
    def good(self) -> list[Case]:
        return [case for case in self.cases if isinstance(case, Case)]


class Engine(Protocol):
    def __call__(
        self, space: Workspace, batches: Iterator[Batch], count: int, /
    ) -> Generator[tuple[Batch, Judged], None, None]:
        """Judges `count` batches, in order. It records nothing, so it may repeat any work."""


def in_process(
    space: Workspace, batches: Iterator[Batch], count: int
) -> Generator[tuple[Batch, Judged], None, None]:
    """Quick batches are judged ahead, so that the model runs while the last one is recorded."""
    ahead: deque[tuple[Batch, Future[Judged]]] = deque()
    with ThreadPoolExecutor(AHEAD, thread_name_prefix="batch") as threads:
        for batch in batches:
            if is_quick := space.is_quick[batch.plan.pipeline.name]:
                ahead.append((batch, threads.submit(batch.plan.judge)))
            while len(ahead) > AHEAD * is_quick:
                first, judging = ahead.popleft()
                yield first, judging.result()
            if not is_quick:
                yield batch, batch.plan.judge()
        yield from ((batch, judging.result()) for batch, judging in ahead)


class Watcher(Protocol):
    def started(self, found: Survey) -> None: ...

    def advanced(self, rows: int, *, resumed: bool) -> None: ...

    def refused(self, line: int, cause: str) -> None: ...


@dataclass(frozen=True)
class Job:
    name: str
    source: Path
    output: Path
    renames: Sequence[str] = ()
    queue: bool = False
    restart: bool = False


def run(
    space: Workspace, job: Job, watcher: Watcher, engine: Engine = in_process
) -> dict[str, int]:
    """Counts the whole file, and under `resumed` any rows that an interrupted run had done."""
    if job.output.resolve() == job.source.resolve():
        raise InvalidInput("--output would overwrite --input: choose another file.")
    decision = space.project.decision(job.name)
    columns = columns_of(decision, job.renames)
    needed = {*decision.requires, *(path for rule in decision.rules for path in rule.paths_read)}
    found = survey(job.source, columns, job.output, needed & decision.fields)
    watcher.started(found)
    about = {
        "the decision's name": job.name,
        "the input": [found.digest, found.rows],
        "--map": list(job.renames),
        "--queue": job.queue,
    }
    added = _added_columns(found) if is_table(job.output) else {}
    counts = dict.fromkeys(("decided", "accepted", "queued", "refused"), 0)
    rows = read_cases(job.source, columns)

    def put(some: list[Row], results: list[Result], *, resumed: bool) -> None:
        for row, result in zip(some, results, strict=True):
            if "error" in result:
                counts["refused"] += 1
                watcher.refused(row.line, result["error"])
            else:
                counts["decided"] += 1
                counts["accepted"] += result["accepted"]
                counts["queued"] += result["queued"]
            write(row.cells | {c: result.get(key) for key, c in added.items()} if added else result)
        if resumed:
            counts["resumed"] = counts.get("resumed", 0) + len(some)
        watcher.advanced(len(some), resumed=resumed)

    # In this order, so that the journal outlives every step of writing the output.
    with (
        journal_of(space, job.output, about, restart=job.restart) as journal,
        writer(job.output, [*found.header, *added.values()], found.form) as write,
    ):
        for results in journal.replay():
            put(list(islice(rows, len(results))), results, resumed=True)
        size = min(MOST_ROWS, max(FEWEST_ROWS, found.rows // 100))
        if count := ceil((found.rows - counts.get("resumed", 0)) / size):
            batches = (_next_batch(space, job, islice(rows, size), found) for _ in range(count))
            with closing(engine(space, batches, count)) as judging:
                for batch, judged in judging:
                    if is_overtaken(space, batch.plan):  # by a row just before, with the same id
                        batch = _next_batch(space, job, iter(batch.rows), found)
                        judged = batch.plan.judge()
                    results = _record(space, journal, batch, judged, in_full=not added)
                    put(batch.rows, results, resumed=False)
    return counts


def _added_columns(found: Survey) -> dict[str, str]:
    taken, added = {"id", *(name.casefold() for name in found.header)}, {}
    for key in _ADDED:
        added[key] = key
        while added[key] in taken:
            added[key] = f"verdict_{added[key]}"
    return added


def _next_batch(space: Workspace, job: Job, rows: Iterator[Row], found: Survey) -> Batch:
    some = list(rows)
    found.check_unchanged()
    cases = [without_labels(row) for row in some]
    good = [case for case in cases if isinstance(case, Case)]
    return Batch(some, cases, look_up(space, job.name, good, job.queue))


def _record(
    space: Workspace, journal: Journal, batch: Batch, judged: Judged, *, in_full: bool
) -> list[Result]:
    results: list[Result] = []
    shown: Callable[[Verdict], Result] = vars if in_full else _briefly

    def note(known: dict[int, Verdict | InvalidInput]) -> None:
        ordered = (known[index] for index in range(len(known)))
        for row, case in zip(batch.rows, batch.cases, strict=True):
            found = next(ordered) if isinstance(case, Case) else case
            results.append(shown(found) if isinstance(found, Verdict) else _refusal(row, found))
        journal.add(results)

    def record(drafts: dict[int, Draft]) -> list[Verdict]:
        with space.ledger.tallies.writing() as connection:
            verdicts = recording.record(connection, list(drafts.values()))
            note(batch.plan.results | dict(zip(drafts, verdicts, strict=True)))
        return verdicts

    conclude(space, batch.plan, judged, record)
    if not results:  # nothing in it was new to the ledger
        note(batch.plan.results)
    return results


def _briefly(verdict: Verdict) -> Result:
    return {key: getattr(verdict, key) for key in (*_ADDED[:-1], "queued")}


def _refusal(row: Row, error: InvalidInput) -> Result:
    return {"case_id": row.id, "line": row.line, "error": str(error)}
