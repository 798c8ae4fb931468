"""A file's rows as cases of one decision."""

import re
from collections.abc import Sequence
from typing import Any

from adjudge.casefiles.reading import Columns, Row
from adjudge.casefiles.values import whole
from adjudge.content import Record, is_blank, validate
from adjudge.decisions.spec import Decision
from adjudge.errors import InvalidInput
from adjudge.records import Case, LabelledCase

_FIELD = r"state\.(\w+)"
_AS_NUMBER = re.compile(
    rf"\b{_FIELD}\)?\s*(?:[<>*/%]|[-+]\s*\d)|(?:[<>]=?|[*/]|\d\s*[=!]=)\s*{_FIELD}\b(?![.\[])"
)
_EQUALS_NUMBER = re.compile(rf"\b{_FIELD}\s*(?:[=!]=|in\s*\[)\s*-?\d")
_AS_FLAG = re.compile(
    rf"\b{_FIELD}\s*[=!]=\s*(?:true|false)\b|(?:^|&&|\|\||!|(?<!\w)\()\s*{_FIELD}\s*(?=$|&&|\|\||\?|\))"
)


def columns_of(decision: Decision, renames: Sequence[str]) -> Columns:
    def read_as(pattern: re.Pattern[str]) -> set[str]:
        return {"".join(found) for rule in decision.rules for found in pattern.findall(rule.when)}

    as_text = {name for rule in decision.rules for name in rule.text_fields}
    return Columns(
        list(decision.questions),
        decision.fields,
        parse_renames(renames),
        as_text=as_text,
        as_numbers=read_as(_AS_NUMBER) | read_as(_EQUALS_NUMBER),
        only_numbers=read_as(_EQUALS_NUMBER) - as_text,
        as_flags=read_as(_AS_FLAG),
    )


def parse_renames(renames: Sequence[str]) -> dict[str, str]:
    if bad := next((each for each in renames if "=" not in each), None):
        raise InvalidInput(f"--map takes COLUMN=NAME, not {bad!r}.")
    return {old: new.strip() for old, _, new in (each.rpartition("=") for each in renames)}


def as_case(row: Row) -> LabelledCase | InvalidInput:
    labels = {name: whole(label) for name, label in row.labels.items()}
    if row.label_error:
        return InvalidInput(row.label_error)
    for name, label in labels.items():
        if not isinstance(label, str | int):
            kinds = "text, a whole number, true or false"
            return InvalidInput(f"The label for {name!r} must be {kinds}, not {str(label)[:80]}.")
    part = None if is_blank(row.slice) else str(row.slice)
    return _checked(LabelledCase, row, expected=labels, slice=part, audit_id=row.audit_id)


def without_labels(row: Row) -> Case | InvalidInput:
    """For deciding, where a malformed label does no harm."""
    return _checked(Case, row)


def _checked(kind: type[Record], row: Row, **more: Any) -> Record | InvalidInput:
    if row.error:
        return InvalidInput(row.error)
    try:
        return validate(kind, {"input": row.state, "case_id": row.id, "facts": row.facts, **more})
    except InvalidInput as error:
        return error
