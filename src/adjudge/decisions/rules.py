"""An owner's rule: a CEL condition and the outcome that it gives."""

import re
from collections.abc import Mapping
from functools import cached_property
from typing import Any

from pydantic import Field, field_validator

from adjudge.content import suggest
from adjudge.questions import Question
from adjudge.records import Name, Strict

_VARIABLES = ("state", "answers", "facts")
_CEL_NAMES = "int uint double bool string bytes list map type null_type math sets lists strings"
_CEL_FUNCTIONS = """size contains startsWith endsWith matches int uint double string bytes dyn type
    timestamp duration getDate getDayOfMonth getDayOfWeek getDayOfYear getFullYear getHours
    getMilliseconds getMinutes getMonth getSeconds orValue hasValue value or of none"""
_ANSWER_FIELDS = {
    "noul": ("type", "noul"),
    "choice": ("type", "choice", "confidence", "probabilities"),
    "score": ("type", "score", "confidence", "legend", "probabilities"),
}
_STRING = r"""(?:"(?:[^"\\]|\\.)*"|'(?:[^'\\]|\\.)*')"""
_STEP = rf"(?:\.\w+|\[{_STRING}\])"
# Strings are matched too, only so that a word inside one is passed over.
_READS_ANSWERS = re.compile(
    rf"{_STRING}|(?<![\w.])(?P<answers>answers)\b(?P<path>(?:{_STEP}(?![\w(]))*)"
    rf"(?:\s*[=!]=\s*(?P<equals>{_STRING}))?"
)
_MACRO_VARIABLE = re.compile(r"\.(?:all|exists|exists_one|map|filter)\(\s*(\w+)")


class RuleFailed(Exception):
    """A condition could not be worked out for this case."""


class Rule(Strict):
    when: str = Field(min_length=1, max_length=4000)
    then: Name

    @field_validator("when")
    @classmethod
    def _compiles(cls, when: str) -> str:
        import cel  # slow to import, and many projects have no rules

        try:
            program = cel.compile(when)
        except ValueError as error:
            cause = str(error).partition("ERROR: <input>:")[2].partition("\n")[0]
            raise ValueError(f"invalid CEL at {cause.partition(' expecting')[0]}") from None
        known = {*_VARIABLES, *_CEL_NAMES.split(), "base64", "optional"}
        for name in set(program.variables()) - known - set(_MACRO_VARIABLE.findall(when)):
            raise ValueError(f"unknown name {name!r}. A rule reads state, answers and facts")
        functions = _CEL_FUNCTIONS.split() + [n.split(".")[-1] for n in _extensions()]
        for name in program.functions():
            if name[0].isalpha() and name not in functions:
                raise ValueError(f"unknown function {name!r}. {suggest(name, functions)}")
        return when

    @cached_property
    def _compiled(self) -> tuple[Any, dict[str, Any], list[str]]:
        import cel

        program = cel.compile(self.when)
        used = program.functions()
        functions = {n: each for n, each in _extensions().items() if n.split(".")[-1] in used}
        return program, functions, [name for name in program.variables() if name in _VARIABLES]

    @cached_property
    def _answer_paths(self) -> list[tuple[list[str], str | None]]:
        """Each path read under `answers`, with the text that it is compared to."""
        return [
            (
                [step.strip(".[]'\"") for step in re.findall(_STEP, found["path"])],
                found["equals"] and found["equals"][1:-1],
            )
            for found in _READS_ANSWERS.finditer(self.when)
            if found["answers"]
        ]

    @property
    def reads_answers(self) -> bool:
        return "answers" in self.variables

    @property
    def variables(self) -> list[str]:
        return self._compiled[2]

    @property
    def paths_read(self) -> list[str]:
        return self.paths_under("state")

    def paths_under(self, variable: str) -> list[str]:
        paths = re.findall(rf"\b{variable}((?:{_STEP}(?![\w(]))+)", self.when)
        tested = re.findall(rf"({_STRING}) in {variable}\b(?!\.)", self.when)
        steps = [re.findall(_STEP, path) for path in paths] + [[name] for name in tested]
        return [".".join(step.strip(".[]'\"") for step in each) for each in steps]

    @property
    def text_fields(self) -> list[str]:
        """The fields that it treats as text."""
        as_text = r"\.(?:contains|\w+With|matches|\w+Ascii)\(|\s*(?:[=!]=|in \[)\s*['\"]"
        return re.findall(rf"\bstate\.(\w+)(?:{as_text})", self.when)

    def questions_read(self, questions: Mapping[str, Question]) -> list[str]:
        paths = [path for path, _ in self._answer_paths]
        return [path[0] for path in paths] if paths and all(paths) else list(questions)

    def check(self, questions: Mapping[str, Question], open_ended: set[str]) -> None:
        """Catch the misspelling that would make the rule raise, or silently never match."""
        for path, compared in self._answer_paths:
            name, field, key = [*path, None, None, None][:3]
            if name is None:
                continue
            if name not in questions:
                raise ValueError(f"there is no question {name!r}. {suggest(name, questions)}")
            question = questions[name]
            fields = _ANSWER_FIELDS[question.type]
            if field is not None and field not in fields:
                raise ValueError(f"a {question.type} has no {field!r}. {suggest(field, fields)}")
            option = {"choice": compared, "probabilities": key}.get(field or "")
            plain = option and "\\" not in option and name not in open_ended
            if option and plain and option not in question.outcomes:
                hint = suggest(option, question.outcomes)
                raise ValueError(f"{name!r} has no option {option!r}. {hint}")

    def matches(self, variables: Mapping[str, Any]) -> bool:
        program, functions, names = self._compiled
        try:
            result = program.execute({name: variables[name] for name in names} | functions)
        except KeyError as error:
            # A key that is not in the rule's own text came from the state.
            field = f"the field {error}" if str(error).strip("'\"") in self.when else "a field"
            raise RuleFailed(f"{field} is missing") from None
        except TypeError:
            raise RuleFailed("a value has the wrong type (double() converts a number)") from None
        except Exception as error:
            # The library's message can quote the state, which a reason must not hold.
            raise RuleFailed(f"it raised {type(error).__name__}") from None
        if not isinstance(result, bool):
            raise RuleFailed("it did not give true or false")
        return result


def _extensions() -> dict[str, Any]:
    from cel.stdlib import STDLIB_FUNCTIONS

    return dict(STDLIB_FUNCTIONS)
