"""Shows how deciding a file is going, on standard error."""

import sys
from pathlib import Path

from rich.console import Console
from rich.progress import MofNCompleteColumn, Progress

from adjudge.backlog.survey import Survey
from adjudge.cli.files import ERRORS_SHOWN
from adjudge.cli.output import say


class Display:
    def __init__(self, source: Path):
        self._source, self._refused = source, 0
        self._bar = Progress(
            *Progress.get_default_columns(),
            MofNCompleteColumn(),
            console=Console(stderr=True),
            disable=not sys.stderr.isatty(),
            redirect_stdout=False,
        )
        self._task = self._bar.add_task("Reading", total=None)
        self._bar.start()

    def started(self, found: Survey) -> None:
        if found.rows and found.absent:
            names = ", ".join(map(repr, sorted(found.absent)))
            hint = "--map 'COLUMN=NAME' renames a column."
            say(
                f"Warning: {self._source} has no {names}, which the decision reads. {hint}",
                aside=True,
            )
        self._bar.update(self._task, total=found.rows, description="Deciding")

    def advanced(self, rows: int, *, resumed: bool) -> None:
        self._bar.update(
            self._task, advance=rows, description="Resuming" if resumed else "Deciding"
        )

    def refused(self, line: int, cause: str) -> None:
        self._refused += 1
        if self._refused <= ERRORS_SHOWN:
            say(f"{self._source}:{line}: {cause}", aside=True)
        elif self._refused == ERRORS_SHOWN + 1:
            say("More rows are refused: see `error` in the output.", aside=True)

    def close(self) -> None:
        if not self._bar.disable:  # a disabled one would still print an empty line
            self._bar.stop()
