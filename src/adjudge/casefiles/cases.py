"""A file's rows as cases of one decision."""

from collections.abc import Sequence

from adjudge.casefiles.reading import Columns, Row
from adjudge.content import is_blank, validate
from adjudge.decisions.spec import Decision
from adjudge.errors import InvalidInput
from adjudge.records import LabelledCase


def columns_of(decision: Decision, renames: Sequence[str]) -> Columns:
    as_text = {name for rule in decision.rules for name in rule.text_fields}
    return Columns(list(decision.questions), decision.fields, parse_renames(renames), as_text)


def parse_renames(renames: Sequence[str]) -> dict[str, str]:
    if bad := next((each for each in renames if "=" not in each), None):
        raise InvalidInput(f"--map takes COLUMN=NAME, not {bad!r}.")
    return {old: new.strip() for old, _, new in (each.rpartition("=") for each in renames)}


def as_case(row: Row) -> LabelledCase | InvalidInput:
    if row.error:
        return InvalidInput(row.error)
    labels = {
        k: int(v) if isinstance(v, float) and v.is_integer() else v for k, v in row.labels.items()
    }
    case = {"input": row.state, "case_id": row.id, "facts": row.facts}
    case["slice"] = None if is_blank(row.slice) else str(row.slice)
    try:
        return validate(LabelledCase, case | {"expected": labels, "audit_id": row.audit_id})
    except InvalidInput as error:
        return error
