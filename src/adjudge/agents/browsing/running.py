"""The loop: look, decide, act. Budgets, thresholds and recovery are all here, in code."""

import time
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial

from adjudge.agents.advice import chance, consult, ends, is_ruled
from adjudge.agents.browsing.chromium import BrowserError, Tab
from adjudge.agents.browsing.facts import Situation
from adjudge.agents.browsing.fence import Fence
from adjudge.agents.browsing.hazards import Guard
from adjudge.agents.browsing.moves import Memory, Move
from adjudge.agents.browsing.page import Control, View
from adjudge.agents.browsing.records import Request, Result, Status, Step
from adjudge.agents.browsing.secrets import HIDDEN, Secrets
from adjudge.agents.browsing.task import Task, Text
from adjudge.errors import ModelError, Unavailable
from adjudge.records import Verdict
from adjudge.service import Adjudge

STEP, SELECT = "browse-step", "browse-select"
LIKELY = 0.6  # of the goal: wandering on from such a page loses more than it finds
WORTH_RETURNING = 0.3
GRACE_SECONDS = 10.0  # past the budget, for the last look at a page that still answers
SCORES_KEPT, TEXT_KEPT = 6, 4000

Ending = tuple[Status, str]
Writer = Callable[[dict[str, str]], str]


@dataclass
class Run:
    request: Request
    task: Task
    judge: Adjudge
    tab: Tab
    fence: Fence
    guard: Guard
    secrets: Secrets
    writer: Writer | None
    takes_pictures: bool
    on_step: Callable[[Step], None] | None
    view: View = field(default_factory=View)
    memory: Memory = field(default_factory=Memory)
    steps: list[Step] = field(default_factory=list)
    best: tuple[float, str] = (WORTH_RETURNING, "")

    def finish(self) -> Result:
        started = time.monotonic()
        self._deadline = started + self.request.seconds
        self.tab.confirms = partial(self._untimed, self.guard.confirms)
        status, reason = self._loop()
        return self._result(status, reason, time.monotonic() - started)

    def _loop(self) -> Ending:
        try:
            self.tab.close_when(lambda: time.monotonic() > self._deadline + GRACE_SECONDS)
            self.tab.open(self.request.url, self.request.seconds)
            self.view = self.tab.look(self._deadline)
            while True:
                if ending := self._step():
                    return ending
        except (BrowserError, Unavailable) as error:
            if isinstance(error, BrowserError) and time.monotonic() > self._deadline:
                return "out_of_budget", f"All {self.request.seconds:g} seconds are spent waiting."
            if self.fence.blocked and not self.steps:
                site = self.secrets.hide(self.fence.blocked[0])
                return "failed", f"The address leads to {site}, another site."
            return "failed", self._told(error)

    def _step(self) -> Ending | None:
        view = self.view
        if self.guard.refusal:  # of a dialog that the page opened by itself
            return "not_approved", self.guard.refusal
        if not view.controls and (view.busy or not view.text):
            return "stuck", "The page showed nothing to use."
        started = time.perf_counter()
        situation = Situation(self.task, view, self.memory, self.fence, bool(self.writer))
        (verdict,) = consult(self.judge, STEP, [situation.state()])
        if is_ruled(verdict) and verdict.outcome not in situation.moves:
            return "stuck", f"The owner's rules gave {verdict.outcome}. {verdict.reason}"
        scores = _ranked(verdict, "action")
        step = Step(
            url=view.url,
            action="Stop",
            goal=chance(verdict, "goal_reached"),
            stuck=chance(verdict, "stuck"),
            scores={str(situation.moves[n]): scores[n] for n in [*scores][:SCORES_KEPT]},
            controls=len(view.controls),
            decision_ms=round((time.perf_counter() - started) * 1000, 1),
            verdict_id=verdict.id,
            screenshot=self.tab.screenshot(view) if self.takes_pictures else None,
        )
        self.steps.append(step)
        moves = [situation.moves[name] for name in scores if name != "done"]
        ending = self._stop(step, scores, moves)
        if ending and ending[0] in ("stuck", "out_of_budget"):
            ending = self._return_to_best(step) or ending
        elif not ending:
            self._note_if_best(step)
            ending = self._act(moves[0], situation, step)
        if self.on_step:
            self.on_step(step)
        return ending

    def _stop(self, step: Step, scores: dict[str, float], moves: list[Move]) -> Ending | None:
        request = self.request
        if step.goal >= request.goal_threshold:
            return "claimed", f"The model holds that the goal is reached (p = {step.goal:.2f})."
        would_stop = next(iter(scores)) == "done" or not any(each.bears for each in moves[:1])
        if (would_stop and step.goal >= LIKELY) or (
            moves and scores["done"] >= request.goal_threshold
        ):
            return "unsure", f"The model would stop, but doubts the goal (p = {step.goal:.2f})."
        if step.stuck >= request.stuck_threshold or not moves:
            return "stuck", "Nothing on the page seems to lead on."
        if len(self.steps) > request.max_steps:
            return "out_of_budget", f"All {request.max_steps} steps are spent."
        if time.monotonic() > self._deadline:
            return "out_of_budget", f"All {request.seconds:g} seconds are spent."
        return None

    def _note_if_best(self, step: Step) -> None:
        """Only a page that its address will bring back."""
        is_plain = len(self.view.addresses) == 1 and HIDDEN not in step.url
        is_new = all(each.url != step.url for each in self.steps[:-1])
        goal = step.goal * 0.8**self.memory.idle  # a page found by wandering is less likely
        if is_plain and is_new and not self.task.changes and goal > self.best[0]:
            self.best = goal, step.url

    def _return_to_best(self, step: Step) -> Ending | None:
        """After looking further in vain."""
        _, url = self.best
        if not url or url == step.url or time.monotonic() > self._deadline:
            return None
        self.tab.open(url, self._deadline - time.monotonic())
        self.view = self.tab.look(self._deadline)
        step.action, step.effect = "Return to the likeliest page", "new page"
        return "unsure", "It found no likelier page than this one."

    def _act(self, move: Move, situation: Situation, step: Step) -> Ending | None:
        if move.control:
            self._complete(move, move.control, situation)
        before, blocked, effect = self.view, len(self.fence.blocked), ""
        step.action = str(move)
        if self._untimed(self.guard.allows, move, before):
            try:
                self.tab.do(move, before)
            except BrowserError as error:
                effect = f"failed: {self._told(error)}"
            self.view = self.tab.look(self._deadline)
        if self.guard.refusal:
            step.effect = "not approved"
            return "not_approved", self.guard.refusal
        if self.view.fingerprint != before.fingerprint:
            effect = "new page" if self.view.addresses != before.addresses else "page changed"
        elif self.fence.blocked[blocked:]:
            effect = "blocked, as it leads to another site"
        step.effect = effect or "no effect"
        self.memory.note(move, before, self.view, step.effect)
        return None

    def _complete(self, move: Move, control: Control, situation: Situation) -> None:
        if move.verb == "select":
            (verdict,) = consult(self.judge, SELECT, [situation.select_state(control)])
            move.choice = int(next(iter(_ranked(verdict, "option"))).removeprefix("option_"))
        elif self.writer and move.text and move.text.source == "writer":
            about = {"task": self.task.text, "page": self.view.heading, "field": control.label}
            move.text = Text(self.writer(about), "writer")

    def _untimed(self, ask: Callable[..., bool], about: Move | str, view: View) -> bool:
        """The time that a person takes to answer is not the agent's."""
        started = time.monotonic()
        answer = ask(about, view)
        self._deadline += time.monotonic() - started
        return answer

    def _told(self, error: Exception) -> str:
        return self.secrets.hide(str(error)).partition("\n")[0]

    def _result(self, status: Status, reason: str, seconds: float) -> Result:
        held = [(self.secrets.hide(each), self.tab.holds(each)) for each in self.request.expect]
        claimed = status == "claimed"
        if held and status in ("claimed", "unsure"):
            missing = ", ".join(check for check, holds in held if not holds)
            status = "denied" if missing else "confirmed"
            reason += f" The final page lacks {missing}." if missing else " Every check holds."
        elif claimed:
            reason += " Nothing has checked that."
        return Result(
            task=self.task.text,
            done=status in ("confirmed", "claimed"),
            status=status,
            reason=reason,
            claimed=claimed,
            checks=dict(held),
            url=self.view.url,
            title=self.view.title,
            text=ends(self.view.text, TEXT_KEPT),
            blocked=[*dict.fromkeys(map(self.secrets.hide, self.fence.blocked))],
            steps=self.steps,
            seconds=round(seconds, 2),
        )


def _ranked(verdict: Verdict, question: str) -> dict[str, float]:
    """Likeliest first, unless one of the owner's rules has picked."""
    if question not in verdict.answers:
        raise ModelError(f"{verdict.decision} gave no answer. {verdict.reason}")
    scores = verdict.answers[question].distribution.items()
    return dict(sorted(scores, key=lambda each: (each[0] != verdict.outcome, -each[1])))
