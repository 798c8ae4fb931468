"""Imports labels from a case file, and draws audits from one."""

from collections.abc import Sequence
from itertools import islice
from pathlib import Path
from typing import Any

from adjudge.casefiles.cases import as_case, columns_of, without_labels
from adjudge.casefiles.reading import read_cases
from adjudge.casefiles.writing import is_table, writer
from adjudge.cli.output import say
from adjudge.content import validate
from adjudge.decisions.spec import Decision
from adjudge.errors import InvalidInput
from adjudge.reports import ImportReport
from adjudge.service import Adjudge

ERRORS_SHOWN = 10


def _decision(judge: Adjudge, name: str) -> Decision:
    return validate(Decision, judge.status(name).definition)


def import_file(
    judge: Adjudge, name: str, source: Path, renames: Sequence[str], *, random_sample: bool
) -> ImportReport:
    """In the report, `refused` is by line."""
    lines, cases, refused = [], [], {}
    for row in read_cases(source, columns_of(_decision(judge, name), renames)):
        if isinstance(case := as_case(row), InvalidInput):
            refused[row.line] = str(case)
        else:
            lines.append(row.line)
            cases.append(case)
    report = judge.add_labels(name, cases, random_sample=random_sample)
    refused |= {lines[position]: cause for position, cause in report.refused.items()}
    report.refused = dict(sorted(refused.items()))
    for line, cause in islice(report.refused.items(), ERRORS_SHOWN):
        say(f"{source}:{line}: {cause}", aside=True)
    return report


def sample_file(
    judge: Adjudge, name: str, source: Path, output: Path, renames: Sequence[str], count: int
) -> int:
    """The sheet shows what the decision reads, and neither a label nor the model's answer."""
    if output.exists():
        raise InvalidInput(f"{output} exists, and may hold answers. Choose another --output.")
    decision = _decision(judge, name)
    columns = columns_of(decision, renames)
    cases = []
    for row in read_cases(source, columns):
        if isinstance(case := without_labels(row), InvalidInput):
            raise InvalidInput(f"{source}:{row.line}: {case}")
        cases.append(case)

    def shown(state: Any) -> dict[str, Any]:
        if not isinstance(state, dict):
            return {"text": state}
        return {k: v for k, v in state.items() if not decision.state or k in columns.fields}

    fields = dict.fromkeys(key for case in cases for key in shown(case.input))
    header = dict.fromkeys(["audit_id", "id", *fields, *columns.questions])
    with writer(output, list(header)) as write:
        audits = judge.sample(name, cases, count).audits
        for index, audit_id in audits.items():
            case = cases[index]
            state = shown(case.input) if isinstance(case.input, dict) else case.input
            rest = {"state": state, "expected": dict.fromkeys(columns.questions)}
            write(
                {"audit_id": audit_id, "id": case.case_id}
                | (shown(state) if is_table(output) else rest)
            )
    return len(audits)
