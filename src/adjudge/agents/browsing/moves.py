"""What the agent can do on a page, and its memory of what it has done."""

from collections import Counter
from dataclasses import dataclass, field

from adjudge.agents.advice import ends
from adjudge.agents.browsing.page import Control, View
from adjudge.agents.browsing.task import Text, words

LINKS_REMEMBERED = 3  # an older one probably led nowhere

_PLAIN = {
    "scroll": "Scroll down",
    "back": "Go back",
    "done": "Stop, as the task is done",
}


@dataclass(eq=False)
class Move:
    verb: str  # click, type, search (type, then Enter), enter, select, scroll, back or done
    control: Control | None = None
    text: Text | None = None
    choice: int | None = None
    facts: dict[str, float] = field(default_factory=dict)
    terms: frozenset[str] = frozenset()  # of the task, which it would see to
    choices: list[str] = field(default_factory=list)  # a select's likeliest

    @property
    def key(self) -> tuple[str, ...]:
        return self.verb, *(self.control.key if self.control else ())

    @property
    def chosen(self) -> str:
        return self.control.choices[self.choice] if self.control and self.choice is not None else ""

    @property
    def edits(self) -> bool:
        kind = self.control.kind if self.control else ""
        return self.verb in ("type", "select") or kind in ("checkbox", "radio")

    @property
    def bears(self) -> bool:
        """On what is left of the task, and is not only a look around."""
        is_named = any(map(self.facts.get, ("new_words", "asked", "submits")))
        return (is_named or self.verb == "select") and not self.facts.get("rash")

    def __str__(self) -> str:
        if not (control := self.control):
            return _PLAIN[self.verb]
        name = f"“{control.label}”"
        if self.text:
            return f"Type {self.text.shown} into {name}" + ", then Enter" * (self.verb == "search")
        if self.verb == "enter":
            return f"Press Enter in {name}"
        if self.verb == "select":
            chosen = f"“{ends(self.chosen, 120)}”" if self.chosen else "an option"
            return f"Choose {chosen} in {name} (now “{ends(control.value, 120)}”)"
        verb = ("Tick", "Untick")[control.checked] if self.edits else "Click"
        return f"{verb} the {control.kind} {name}" + f" ({control.context})" * bool(control.context)


@dataclass
class Memory:
    told: list[str] = field(default_factory=list)
    tried: Counter[tuple[str, ...]] = field(default_factory=Counter)
    dead: set[tuple[int, tuple[str, ...]]] = field(default_factory=set)  # on a page in one state
    visited: set[str] = field(default_factory=set)
    passed_over: set[str] = field(default_factory=set)  # links, since the last form was sent
    typed: set[Text] = field(default_factory=set)
    links: list[frozenset[str]] = field(default_factory=list)
    unsaved: list[Move] = field(default_factory=list)
    saved: set[str] = field(default_factory=set)
    has_changed: bool = False
    just_sent: bool = False
    last: Move | None = None
    idle: int = 0  # steps since one that bore on the task
    duds: int = 0  # steps in a row with no effect

    @property
    def terms(self) -> set[str]:
        edited = (each.terms for each in self.unsaved)
        return self.saved.union(*self.links[-LINKS_REMEMBERED:], *edited)

    def note(self, move: Move, before: View, after: View, effect: str) -> None:
        self.told.append(f"{move}: {effect}")
        self.tried[move.key] += 1
        self.visited.update(before.addresses)
        if before.fingerprint == after.fingerprint:
            self.dead.add((before.fingerprint, move.key))
            self.duds += 1
            return
        is_new = move.terms - self.terms or (move.text and move.text.is_owed)
        self.idle, self.duds, self.last = 0 if is_new else self.idle + 1, 0, move
        self.just_sent = False
        if move.verb == "search" and move.text:
            sought = words(move.text.value)
            self.passed_over.update(c.href for c in before.controls if not words(c.name) & sought)
        if move.text:
            self.typed.add(move.text)
        if move.edits:
            self._edit(move, before, after)
        elif move.verb == "back":
            del self.links[-1:]
        elif move.control and (move.control.kind != "link" or move.facts.get("submits")):
            if move.facts.get("submits") or move.terms or move.verb == "search":
                self._save(move)
        elif move.control:
            self.links.append(move.terms)
            self.passed_over.update(each.href for each in before.controls if each.href)
        if before.addresses != after.addresses:  # edits that were not sent are lost
            self.typed -= {each.text for each in self.unsaved}
            for each in self.unsaved:
                del self.tried[each.key]
            self.unsaved = []

    def _edit(self, move: Move, before: View, after: View) -> None:
        assert move.control
        move.terms |= words(move.chosen)
        self.unsaved.append(move)
        has_no_button = not before.submitter(move.control)
        took_effect = has_no_button and (move.verb != "type" or before.text != after.text)
        if took_effect or before.addresses != after.addresses:
            self._save(move)

    def _save(self, move: Move) -> None:
        is_search = move.verb == "search"
        self.saved = self.saved.union(move.terms, *(each.terms for each in self.unsaved))
        self.just_sent = bool(self.unsaved) or bool(move.text and move.text.is_owed)
        self.has_changed |= not is_search
        if not is_search:
            self.passed_over.clear()
        self.unsaved = []
