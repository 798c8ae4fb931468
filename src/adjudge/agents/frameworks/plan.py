"""`Plan`: which controls an agent runs under, in any framework."""

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field
from typing import Any

from adjudge.agents import steering as core
from adjudge.errors import ConfigError, Stopped

Event = core.Picks | core.Ticket | core.Dispatch | core.Compacted | core.Review | core.NextStep


class Halted(Stopped):
    """A budget, a loop or an unsupported claim ended the run. The last reply's calls never ran."""


@dataclass(frozen=True, kw_only=True)
class Effect:
    """What to check before a tool runs. `claims` and `edit` each name one of its arguments."""

    claims: str | None = None
    edit: str | None = None
    requirements: core.Requirements = ()

    def __post_init__(self) -> None:
        if bool(self.edit) != bool(self.requirements) or not (self.claims or self.edit):
            raise ConfigError("An Effect needs `claims`, or `edit` with `requirements`, or both.")


@dataclass(frozen=True)
class Plan:
    """Each control is off until its field is given. One plan serves any number of runs."""

    steering: core.Steering
    _: KW_ONLY
    # Preflight
    caps: core.Caps | None = None
    candidates: Sequence[core.Candidate] = ()  # files and skills: the agent has the tools
    read: Callable[[str], str] | None = None  # a pick's text. Without it, picks are only named
    always: Collection[str] = ()  # tools that are never held back
    # Routing
    setup: core.Setup | Callable[[], core.Setup] | None = None
    models: Mapping[str, Any] = field(default_factory=dict)  # the framework's, by route
    pinned: str | None = None
    own_key: str | None = None
    # Compaction
    tokens: int | None = None
    # The judge
    requirements: core.Requirements = ()
    source: Sequence[str] | None = None  # even if empty, the answer's claims are checked
    effects: Mapping[str, Effect] = field(default_factory=dict)
    # The next step
    budget: core.Budget | None = None
    advise: bool = False
    on_event: Callable[[Event], None] = lambda event: None

    def __post_init__(self) -> None:
        if self.caps is None and self.candidates:
            raise ConfigError("`candidates` are for preflight, which needs `caps`.")
        if any(each.kind == "tool" for each in self.candidates):
            raise ConfigError("`candidates` are files and skills. Give tools to the agent.")
        if self.setup is None and (self.models or self.pinned or self.own_key):
            raise ConfigError("`models`, `pinned` and `own_key` are for routing: give `setup`.")
        if self.budget and self.budget.cost is not None:
            raise ConfigError("An adapter cannot see what a step costs. Limit steps or seconds.")
        if self.tokens is not None and self.tokens < 1:
            raise ConfigError("`tokens` must be at least 1.")
        if self.setup is not None:
            self.setup_with([])

    @property
    def judges(self) -> bool:
        return bool(self.requirements) or self.source is not None

    def setup_with(self, tools: list[Any]) -> core.Setup:
        """As it is now, with the schemas that the framework is about to offer."""
        setup = self.setup() if callable(self.setup) else self.setup
        assert setup is not None
        for name in (*(each.name for each in setup.routes), self.pinned, self.own_key):
            if name and name not in self.models:
                raise ConfigError(f"`models` has no model for {name!r}.")
        return setup.model_copy(update={"tools": tools})
