"""`Pilot`: a plan at work on one agent. It keeps each run's state between calls to the model."""

import copy
import json
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from adjudge.agents.frameworks.history import last_word, task_before
from adjudge.agents.frameworks.plan import Plan
from adjudge.agents.hosts.calls import Held
from adjudge.agents.steering import Picks, Ticket
from adjudge.agents.steering.messages import Message
from adjudge.content import digest
from adjudge.errors import NotFound

GET_TOOL, READ_COMPACTED = "get_tool", "read_compacted"


class Tool(NamedTuple):
    name: str
    description: str
    schema: Any


class Picked(NamedTuple):
    picks: Picks
    context: str  # goes after the agent's instructions
    held: list[str]


class Note(NamedTuple):
    """Feedback on a reply that was held back. It is only ever sent, so no gate can read it."""

    position: int
    mark: str
    text: str


@dataclass
class Run:
    """What the history does not show of one task."""

    started: float = field(default_factory=time.monotonic)
    begun: bool = False
    picked: Picked | None = None
    route: str | None = None
    ticket: Ticket | None = None
    stubs: dict[str, str] = field(default_factory=dict)
    notes: list[Note] = field(default_factory=list)
    revisions: dict[str, int] = field(default_factory=dict)  # by tool; "" is the answer
    warnings: list[str] = field(default_factory=list)


class Pilot:
    """Frameworks share no id for a run, and an approval starts a new one. So a run's state is filed
    under the model's last reply, and each call takes a copy: concurrent runs share nothing."""

    def __init__(self, plan: Plan):
        self.plan = plan
        self._runs: Held[Run] = Held()

    def resume(self, items: Sequence[Message]) -> Run:
        key, is_same_task = _key(items)
        run = copy.deepcopy(self._runs.get(key)) or Run()
        return run if is_same_task else Run(route=run.route, stubs=run.stubs)

    def park(self, items: Sequence[Message], run: Run) -> None:
        self._runs.put(_key(items)[0], run)

    @property
    def tools(self) -> list[Callable[[str], str]]:
        """The model's ways back from a wrong pick and from a wrong stub."""

        def get_tool(name: str) -> str:
            """Get one of the tools that are held back, by its name."""
            return f"If {name} was held back, you can call it now."

        def read_compacted(id: str) -> str:
            """Read what a "[Compacted: ...]" stub stands for. `id` is the code at its end."""
            try:
                original = self.plan.steering.original(id.strip(" []").rpartition(" ")[2])
            except NotFound:
                return "No stub has that id."
            return original if isinstance(original, str) else json.dumps(original)

        wanted = ((get_tool, self.plan.caps), (read_compacted, self.plan.tokens))
        return [tool for tool, setting in wanted if setting]


def _key(items: Sequence[Message]) -> tuple[str, bool]:
    """Also whether the user has not spoken since."""
    position, word = last_word(items) or (0, None)
    answered = task_before(items[:position])
    return digest([answered[1], word]), word is not None and answered == task_before(items)
