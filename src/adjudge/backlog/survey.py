"""A first pass over a file, so that one that breaks halfway is refused with nothing recorded."""

import hashlib
from dataclasses import dataclass, field
from pathlib import Path

from adjudge.casefiles.reading import Columns, read_cases
from adjudge.casefiles.tables import PLAIN, Form
from adjudge.casefiles.writing import check_fits, is_table
from adjudge.errors import InvalidInput
from adjudge.project import file_stamp


@dataclass
class Survey:
    path: Path
    rows: int = 0
    header: dict[str, None] = field(default_factory=dict)  # only if the output is a table
    form: Form = PLAIN
    digest: str = ""
    absent: set[str] = field(default_factory=set)  # of the fields wanted, those in no row

    def __post_init__(self) -> None:
        self._stamp = file_stamp(self.path)

    def check_unchanged(self) -> None:
        if file_stamp(self.path) != self._stamp:
            raise InvalidInput(f"{self.path} changed while it was being decided.")


def survey(source: Path, columns: Columns, output: Path, wanted: set[str]) -> Survey:
    if source.exists() and not source.is_file():
        raise InvalidInput(f"{source} is not a regular file, and --input is read twice.")
    found, keeps_cells = Survey(source, absent=set(wanted)), is_table(output)
    for row in read_cases(source, columns):
        found.rows += 1
        if found.absent and not row.error:
            # Bare text fills a sole field, and a blank column is still there.
            found.absent -= (
                {*map(columns.name, row.cells), *row.state}
                if isinstance(row.state, dict)
                else wanted
            )
        if keeps_cells:
            found.form = row.form
            if not row.cells.keys() <= found.header.keys():
                found.header |= dict.fromkeys(row.cells)
            if problem := check_fits(output, found.rows, row.cells):
                raise InvalidInput(f"{source}:{row.line}: {problem}")
    with source.open("rb") as file:
        found.digest = hashlib.file_digest(file, "sha256").hexdigest()
    return found
