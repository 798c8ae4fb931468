"""`Gate`: the tool gate, for agents that run in this process."""

import os
import threading
from collections.abc import Mapping, Sequence
from contextlib import suppress
from functools import partial
from typing import Any

from adjudge.agents.policy import compile_policy
from adjudge.embedded import Embedded, gating
from adjudge.errors import AdjudgeError
from adjudge.gate import checking, places, policies, spool
from adjudge.gate.rulings import ALLOW, Ruling
from adjudge.gate.transcripts import Conversation
from adjudge.project import Project
from adjudge.service import Closing

__all__ = ["Gate", "Ruling"]

SPOOL_BYTES = 1_000_000  # then the ledger takes it in


class Gate(Closing):
    """`dir` has the policy and the ledger. `root` is the project that the agent works in."""

    def __init__(
        self,
        dir: str | os.PathLike[str] | None = None,
        root: str | os.PathLike[str] | None = None,
        *,
        model: bool = True,
    ):
        self._service = Embedded(Project(dir))
        self._folder = str(self._service.project.folder)
        self._root = os.path.realpath(root) if root else None
        self._asks_model = model
        self._local = threading.local()

    def close(self) -> None:
        with suppress(AdjudgeError):  # the spool keeps it for next time
            gating.take_in_spool(self._service)
        self._service.close()

    def check(
        self,
        tool: str,
        input: Mapping[str, Any],
        *,
        messages: Sequence[str] = (),
        cwd: str | os.PathLike[str] | None = None,
        earlier: Ruling | None = None,
    ) -> Ruling:
        """`messages` are the human's own turns, and nothing else. It never raises.

        `earlier` is this call's ruling from before it waited for a person. That stands, with no
        second verdict, unless the rules are now stricter.
        """
        policy = None
        try:
            folder = os.path.realpath(cwd or self._root or ".")
            root = self._root or places.find_root(folder)
            policy = policies.load(self._folder, root, compile_policy)
            if policy["mode"] == "off":
                return Ruling(ALLOW, "The gate is off.")
            policy["model"] &= self._asks_model
            conversation = self._conversation(root)
            conversation.follow(list(messages))
            ask_model = partial(gating.judge, self._service, unclear=policy["unclear"])
            ruling, record = checking.check(
                tool, input, folder, conversation, policy, ask_model, earlier
            )
            if record and spool.append(self._folder, record) > SPOOL_BYTES:
                gating.take_in_spool(self._service)
        except Exception as error:
            step = policy["on_error"] if policy else "ask"
            ruling = Ruling(step, spool.record_failure(self._folder, error, step))
        return checking.as_enforced(ruling, policy)

    def approved(self, ruling: Ruling) -> None:
        """A person approved this call when asked, and it ran."""
        if ruling.outcome == "ask" and ruling.id:  # a fault is no judgement to correct
            spool.append(self._folder, {"id": ruling.id, "approved": "agent"})

    def _conversation(self, root: str) -> Conversation:
        """Kept, so that a long conversation is not read again for every call."""
        kept: Conversation | None = getattr(self._local, "conversation", None)
        if kept is None or kept.root != root:
            kept = self._local.conversation = Conversation(None, root)
        return kept
