"""A role's memory, as its owner writes it in `roles/NAME.yaml`."""

import re
from collections.abc import Mapping
from datetime import date
from functools import cached_property
from typing import Any, Self

from pydantic import Field, model_validator

from adjudge import yamlfile
from adjudge.content import Text, digest, suggest, validate
from adjudge.decisions.rules import Rule, RuleFailed
from adjudge.errors import InvalidInput, Misplaced, NotFound
from adjudge.project import Project, find_file
from adjudge.questions import MAX_OPTIONS
from adjudge.records import Name, Names, Strict, is_reserved


class _Entry(Strict):
    text: Text = Field(min_length=1)
    source: Name
    when: Text | None = None

    @cached_property
    def _condition(self) -> Rule | None:
        return validate(Rule, {"when": self.when, "then": "holds"}) if self.when else None

    @model_validator(mode="after")
    def _compiles(self) -> Self:
        try:
            condition = self._condition
        except InvalidInput as error:
            raise Misplaced(str(error).removeprefix("when: "), "when") from None
        if condition and condition.variables != ["facts"]:
            raise Misplaced("a condition reads `facts`, and nothing else", "when")
        return self

    def holds(self, facts: Mapping[str, Any]) -> bool | None:
        """None where a fact is missing or of the wrong type."""
        try:
            return not self._condition or self._condition.matches({"facts": facts})
        except RuleFailed:
            return None

    @property
    def facts_read(self) -> list[str]:
        return self._condition.paths_under("facts") if self._condition else []


class RoleRule(_Entry):
    action: Name
    readback: Text = Field(min_length=1)


class RoleException(_Entry):
    when: Text = Field(min_length=1)
    to: Names = Field(default_factory=list)  # the rules that it qualifies; by default, all
    action: Name | None = None
    readback: Text | None = None
    until: date | None = None

    @model_validator(mode="after")
    def _can_be_read_back(self) -> Self:
        if self.action and not self.readback:
            raise Misplaced("an action needs the `readback` that would show it", "action")
        return self


class Role(Strict):
    owner: Name
    reviewed: date
    lifetime: float = Field(300, gt=0, le=86_400 * 30)  # of a packet, in seconds
    rules: dict[Name, RoleRule] = Field(min_length=1, max_length=MAX_OPTIONS - 1)
    exceptions: dict[Name, RoleException] = Field(default_factory=dict)

    @model_validator(mode="after")
    def _names_fit(self) -> Self:
        for name in filter(is_reserved, self.rules):
            raise Misplaced("this name is taken: choose another", "rules", name)
        for name, each in self.exceptions.items():
            for rule in set(each.to) - set(self.rules):
                problem = f"there is no rule {rule!r}. {suggest(rule, self.rules)}"
                raise Misplaced(problem, "exceptions", name, "to")
        return self

    @cached_property
    def version(self) -> str:
        return digest(self.model_dump(mode="json", exclude_defaults=True))


def role_names(project: Project) -> list[str]:
    return sorted({file.stem for file in (project.folder / "roles").glob("[!.]*.y*ml")})


def load_role(project: Project, name: str) -> Role:
    file = find_file(project.folder / "roles", name) if re.fullmatch(r"[\w. -]+", name) else None
    if file is None:
        raise NotFound(f"There is no role {name!r} in roles/. {suggest(name, role_names(project))}")
    return yamlfile.load(file, Role)
