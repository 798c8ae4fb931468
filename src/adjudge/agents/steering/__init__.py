"""`Steering`: cheap decisions around a large model. Each is advisory, and is recorded."""

import os
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import cached_property
from typing import Any

from adjudge.agents.advice import Advisor
from adjudge.agents.steering import compaction, judging, packets, preflight, routing, stepping
from adjudge.agents.steering.compaction import Compacted, CompactRequest, Count
from adjudge.agents.steering.judging import ClaimsRequest, Finding, JudgeRequest, Review
from adjudge.agents.steering.messages import Message, count_tokens
from adjudge.agents.steering.packets import Packet, PacketRequest, verify_packet
from adjudge.agents.steering.preflight import Candidate, Caps, Picks, PreflightRequest
from adjudge.agents.steering.requirements import Requirement
from adjudge.agents.steering.roles import load_role
from adjudge.agents.steering.routing import Dispatch, Route, RouteRequest, Setup, Ticket
from adjudge.agents.steering.stash import Stash
from adjudge.agents.steering.stepping import Budget, NextStep, Step, StepRequest
from adjudge.content import validate
from adjudge.errors import BadPacket, NotFound
from adjudge.project import Project

__all__ = [
    "Budget",
    "Candidate",
    "Caps",
    "Compacted",
    "Dispatch",
    "Finding",
    "NextStep",
    "Packet",
    "Picks",
    "Requirement",
    "Review",
    "Route",
    "Setup",
    "Steering",
    "Step",
    "Ticket",
    "count_tokens",
    "verify_packet",
]

Fields = Mapping[str, Any]  # in place of any typed argument
Requirements = Sequence[Requirement | str | Fields]


class Steering(Advisor):
    """Safe to share between threads.

    With `url`, a server decides. Roles and what compaction takes out are always in `dir`.
    """

    def __init__(self, dir: str | os.PathLike[str] | None = None, **server: Any):
        self._dir = dir
        super().__init__(dir, **server)

    @cached_property
    def _project(self) -> Project:
        return Project(self._dir)

    @property
    def folder(self) -> os.PathLike[str]:
        return self._project.folder

    def preflight(
        self, task: str, candidates: Sequence[Candidate | Fields], caps: Caps | Fields | None = None
    ) -> Picks:
        """Pick the skills, files and tools that a task needs, under hard caps."""
        given = {"task": task, "candidates": candidates, "caps": caps or {}}
        return preflight.preflight(self.adjudge, validate(PreflightRequest, given))

    def used(self, picks: Picks | Fields, names: Iterable[str | Candidate]) -> None:
        """Record what the agent then really used, as labels."""
        preflight.used(self.adjudge, validate(Picks, picks), names)

    def judge(
        self,
        answer: str,
        requirements: Requirements = (),
        *,
        messages: Sequence[Any] = (),
        source: str | Sequence[str] | None = None,
        revision: int = 0,
    ) -> Review:
        """Check an answer or an edit. With a `source`, even an empty one, its claims too."""
        given = {"answer": answer, "requirements": requirements, "messages": messages}
        request = validate(JudgeRequest, given | {"source": source, "revision": revision})
        return judging.judge_answer(self.adjudge, request)

    def revise(
        self,
        write: Callable[[str | None], str],
        requirements: Requirements = (),
        *,
        messages: Sequence[Any] = (),
        source: str | Sequence[str] | None = None,
    ) -> Review:
        """Call `write`, then again with feedback, until its answer passes or gets the warning."""
        feedback, revision = None, 0
        while True:
            review = self.judge(
                write(feedback), requirements, messages=messages, source=source, revision=revision
            )
            if review.status != "revise":
                return review
            feedback, revision = review.feedback, revision + 1

    def check_claims(
        self,
        claims: str | Sequence[str],
        source: str | Sequence[str] = (),
        *,
        messages: Sequence[Any] = (),
    ) -> list[Finding]:
        """Whether a source or a transcript supports each claim. Call it before a side effect."""
        given = {"claims": claims, "source": source, "messages": messages}
        return judging.check_claims(self.adjudge, validate(ClaimsRequest, given))

    def next_step(
        self,
        goal: str,
        actions: Mapping[str, str],
        steps: Sequence[Step | Fields] = (),
        budget: Budget | Fields | None = None,
    ) -> NextStep:
        """Continue with one of the tools or subagents, retry, ask the user or stop."""
        given = {"goal": goal, "actions": actions, "steps": steps, "budget": budget or {}}
        return stepping.next_step(self.adjudge, validate(StepRequest, given))

    def route(
        self,
        task: str,
        setup: Setup | Fields,
        *,
        messages: Sequence[Any] = (),
        pinned: str | None = None,
        resumed: str | None = None,
        own_key: str | None = None,
    ) -> Ticket:
        """Pick a model for a fresh task. Each of the last three names a model that stands."""
        given = {"task": task, "setup": setup, "messages": messages}
        bypass = {"pinned": pinned, "resumed": resumed, "own_key": own_key}
        return routing.route(self.adjudge, validate(RouteRequest, given | bypass))

    def dispatch(
        self, ticket: Ticket | Fields, setup: Setup | Fields, *, tokens: int | None = None
    ) -> Dispatch:
        """Check a ticket against the setup as it is now. Raises StaleTicket, or falls back."""
        checked = validate(Ticket, ticket), validate(Setup, setup)
        return routing.dispatch(self.adjudge, *checked, tokens)

    def packet(self, role: str, task: str, facts: Fields | None = None) -> Packet:
        """The rule and exceptions of `roles/ROLE.yaml` that bear on a case, signed."""
        request = validate(PacketRequest, {"role": role, "task": task, "facts": facts or {}})
        return packets.issue(self.adjudge, self._project, request)

    def verify(self, packet: Packet | Fields) -> Packet:
        """Raises BadPacket unless it is unchanged, unexpired, and of the role's current version."""
        try:
            version = self.role_version(packets.read(packet).role)
        except NotFound as error:
            raise BadPacket(str(error)) from None
        return verify_packet(packet, key=self.public_key, version=version)

    def role_version(self, role: str) -> str:
        """The hash of a role's file, as its packets record it."""
        return load_role(self._project, role).version

    @property
    def public_key(self) -> str:
        return packets.public_key(self._project)

    def compact(
        self, messages: Sequence[Message], budget: int, *, count: Count = count_tokens
    ) -> Compacted:
        """Fit a history to a token budget, or raise. The list that is given is not changed."""
        request = validate(CompactRequest, {"messages": messages, "budget": budget})
        return compaction.compact(self.adjudge, Stash(self._project), request, count)

    def restore(self, messages: Sequence[Message]) -> list[Message]:
        """The history as it was before any compaction."""
        return compaction.restore(Stash(self._project), messages)

    def original(self, stub_id: str) -> Any:
        """What one stub stands for."""
        return Stash(self._project).fetch(stub_id)
