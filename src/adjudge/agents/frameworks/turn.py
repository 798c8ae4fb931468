"""`Turn`: one call to the model, with the controls before and after it. Adapters only translate."""

import time
from collections.abc import Sequence
from typing import Generic

from adjudge.agents.frameworks import checking, picking
from adjudge.agents.frameworks.history import CONTENT, History, Native, is_call, last_word, said
from adjudge.agents.frameworks.pilot import Note, Pilot, Tool
from adjudge.agents.frameworks.plan import Halted
from adjudge.agents.steering import Budget, NextStep, Step, count_tokens
from adjudge.agents.steering.messages import Message, prose
from adjudge.agents.steering.stepping import looping, over_budget
from adjudge.errors import BudgetUnreachable
from adjudge.questions import MAX_OPTIONS

REFILL = 0.7  # of the budget. The slack lets later calls add to one unchanged, cached prefix
OWN_MODEL = "the agent's own"
PREFACE = "[An automatic check, not the user]"


class Turn(Generic[Native]):
    """Send `messages` and `context` to `model`, less the `withheld` tools, until `accepts`."""

    def __init__(self, pilot: Pilot, history: History[Native], tools: Sequence[Tool]):
        self._pilot, self._history, self._tools = pilot, history, tools
        self._plan, self._steering = pilot.plan, pilot.plan.steering
        self._run = run = pilot.resume(history.items)
        run.notes = [each for each in run.notes if history.mark(each.position) == each.mark]
        if self._plan.caps and not run.begun:
            run.picked = picking.pick(self._plan, history.task, tools)
        run.begun = True
        self.context = run.picked.context if run.picked else ""
        self.withheld = picking.withheld(run.picked, history)
        self._shown = self._compact()
        self._dispatch()
        self._advice = self._advise()
        self.warning = ""  # to add to the answer, once it is accepted

    @property
    def model(self) -> object:
        """None for the agent's own."""
        return self._plan.models.get(self._run.route or "")

    @property
    def messages(self) -> list[Native]:
        notes = [(each.position, each.text) for each in self._run.notes]
        end = len(self._history.messages)
        return self._history.to_send(self._run.stubs, notes + [(end, e) for e in self._advice])

    def accepts(self, reply: Sequence[Message], output: str | None = None) -> bool:
        """If not, `messages` has the feedback. `output` is a structured answer, as JSON."""
        plan, run, history = self._plan, self._run, self._history
        calls = [each for each in reply if is_call(each)]
        text = "\n".join(text for _, _, text in prose(reply))
        is_final = output is not None or not calls
        if not is_final:
            self._keep_to_budget()
            self._dispatch()  # permissions may have changed while the model worked
        feedback = checking.check_calls(plan, run, history, calls)
        if is_final and not feedback:
            feedback = checking.check_answer(plan, run, history, output or text)
        if feedback:
            end = len(history.messages)
            run.notes.append(Note(end, history.mark(end), f"{PREFACE} {feedback}"))
            return False
        if is_final:
            picking.label(plan, run.picked, history)
            if run.warnings and output is None:
                self.warning = "\n\n" + "\n".join(dict.fromkeys(run.warnings))
        return True

    def finish(self, reply: Sequence[Message]) -> None:
        """With the reply as the history will hold it."""
        self._pilot.park([*self._history.items, *reply], self._run)

    def _compact(self) -> list[Message]:
        budget, history, stubs = self._plan.tokens, self._history, self._run.stubs
        shown = history.with_stubs(stubs)
        if budget is None or count_tokens(shown) <= budget:
            return shown
        try:
            result = self._steering.compact(shown, max(1, int(budget * REFILL)))
        except BudgetUnreachable as error:
            result = self._steering.compact(shown, min(budget, (error.least + budget) // 2))
        for index, (old, new) in enumerate(zip(shown, result.messages, strict=True)):
            if old != new:
                stubs[history.key(index)] = new[CONTENT[new["type"]]]
        self._plan.on_event(result)
        return result.messages

    def _dispatch(self) -> None:
        plan, run, history = self._plan, self._run, self._history
        if plan.setup is None:
            return
        setup = plan.setup_with([list(each) for each in self._tools])
        tokens = count_tokens([*self._shown, self.context])
        if (ticket := run.ticket) is None:
            is_fresh = last_word(history.items) is None
            ticket = self._steering.route(
                history.task,
                setup,
                messages=[*self._shown[: history.start], said("system", self.context)],
                pinned=plan.pinned,
                own_key=plan.own_key,
                resumed=None if is_fresh else run.route or OWN_MODEL,
            )
            plan.on_event(ticket)
            setup, tokens = plan.setup_with(setup.tools), ticket.tokens
        elif ticket.bypass:
            return
        elif any(each.name == ticket.route for each in setup.eligible(tokens)):
            # A task under way does not expire.
            tokens = ticket.tokens
            if setup.fingerprint(tokens) == ticket.fingerprint:
                return
        sent = self._steering.dispatch(ticket, setup, tokens=tokens)
        now = {"route": sent.route, "tokens": tokens, "fingerprint": setup.fingerprint(tokens)}
        run.route, run.ticket = sent.route, ticket.model_copy(update=now)
        if sent.fell_back:
            run.warnings.append(f"Warning: fell back to {sent.route}. {sent.reason}")
        plan.on_event(sent)

    def _steps(self) -> list[Step]:
        steps, spent = self._history.steps, time.monotonic() - self._run.started
        return [*steps[:-1], *(each.model_copy(update={"seconds": spent}) for each in steps[-1:])]

    def _next_step(self) -> NextStep:
        offered = [each for each in self._tools if each.name not in self.withheld]
        actions = {each.name: each.description for each in offered[:MAX_OPTIONS]}
        budget = self._plan.budget or Budget(steps=len(self._history.steps) + 1)
        step = self._steering.next_step(
            self._history.task, actions or {"answer": ""}, self._steps(), budget
        )
        self._plan.on_event(step)
        return step

    def _keep_to_budget(self) -> None:
        budget, steps = self._plan.budget, self._steps()
        if budget and (over_budget(steps, budget) or looping(steps, budget.retries)):
            raise Halted(self._next_step().reason)

    def _advise(self) -> list[str]:
        if not (self._plan.advise and self._history.steps):
            return []
        step = self._next_step()
        move = {"continue": "call", "retry": "retry", "ask_user": "ask the user", "stop": "answer"}
        advice = " ".join(filter(None, [move[step.move], step.action]))
        why = f" {step.reason}" if step.by_code else ""
        return [f"{PREFACE} Suggested next step: {advice}.{why}"]
