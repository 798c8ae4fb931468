"""Prepares a caller's input for one decision."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from adjudge.content import is_blank, lookup, validate
from adjudge.decisions.spec import Decision, OwnedChoice
from adjudge.errors import InvalidInput
from adjudge.ledger.masking import REDACTED, redact
from adjudge.models.signals import signals_of
from adjudge.questions import Choice, Question


@dataclass(frozen=True)
class Prepared:
    state: Any  # what rules see
    facts: Mapping[str, Any]
    visible: Any  # what models read
    questions: Mapping[str, Question]
    missing: list[str]
    is_stored: bool = False  # read back from the ledger, so without its redacted fields


def as_state(decision: Decision, given: Any) -> Any:
    """Bare text fills the decision's sole field."""
    fields = decision.requires or decision.state or []
    if not isinstance(given, str) or len(fields) != 1:
        return given
    for key in reversed(fields[0].split(".")):
        given = {key: given}
    return given


def prepare(
    decision: Decision, given: Any, facts: Mapping[str, Any], *, is_stored: bool = False
) -> Prepared:
    state = as_state(decision, given)
    missing = [path for path in decision.requires if _is_empty(lookup(state, path))]
    questions: dict[str, Question] = dict(decision.questions)
    for name, path in decision.options_from.items():
        if (options := lookup(facts, path) or lookup(state, path)) and options != REDACTED:
            questions[name] = _with_options(questions[name], path, options)
        else:
            missing.append(path)
            del questions[name]
    visible = redact(_visible(decision, state, facts), decision.hidden_from_models)
    values = visible.values() if isinstance(visible, dict) else [visible]
    if not missing and all(map(_is_empty, values)):
        missing = decision.state or ["input"]
    return Prepared(state, facts, visible, questions, missing, is_stored)


def _is_empty(value: Any) -> bool:
    return is_blank(value) or value in ([], {})


def _visible(decision: Decision, state: Any, facts: Mapping[str, Any]) -> Any:
    if decision.state and not isinstance(state, str):
        # Facts come from code, so they outrank a field of the same name.
        known = state | dict(facts) if isinstance(state, dict) else facts
        found = ((path, lookup(known, path)) for path in decision.state)
        return {path: value for path, value in found if value is not None}
    if isinstance(state, dict) and decision.options_from:
        return {
            key: each for key, each in state.items() if key not in decision.options_from.values()
        }
    return state


def _with_options(question: Question, path: str, options: Any) -> Choice:
    if isinstance(options, list) and all(isinstance(each, str) for each in options):
        options = dict.fromkeys(options)
    try:
        asked = validate(Choice, {"instructions": question.instructions, "criteria": options})
        return OwnedChoice.with_signals(asked, signals_of(question))
    except InvalidInput as error:
        raise InvalidInput(
            f"`{path}` must hold the options, as a list of names or an object ({error})."
        ) from None
