"""Turns a page into the state of `browse-step`: the moves, and the facts that bear on each."""

import re
from collections import Counter
from collections.abc import Iterator
from typing import Any

from adjudge.agents.advice import ends
from adjudge.agents.browsing.fence import Fence
from adjudge.agents.browsing.hazards import hazard_of
from adjudge.agents.browsing.moves import Memory, Move
from adjudge.agents.browsing.page import Control, View
from adjudge.agents.browsing.task import Task, Text, words
from adjudge.agents.terms import Rarity, share

SHORTLIST, CHOICES_SHOWN, CHOICES_ASKED = 48, 8, 60
STEPS_SHOWN = 8

_LOGS_IN = re.compile(r"\b(?:log|sign)[ -]?[io]n\b", re.IGNORECASE)
_TROUBLE = re.compile(
    r"\b(?:errors?|invalid|incorrect|wrong|failed|required|not (?:valid|found)|try again)\b",
    re.IGNORECASE,
)
_SAVES = re.compile(r"save|update|submit", re.IGNORECASE)
_NOT_TEXT = ("range", "color")


class Situation:
    def __init__(self, task: Task, view: View, memory: Memory, fence: Fence, can_write: bool):
        self._task, self._view, self._memory, self._can_write = task, view, memory, can_write
        self._here = task.words & words(f"{view.heading} {view.title}")
        last = memory.last
        has_searched = bool(last and last.verb == "search")
        self._is_guessing = has_searched and bool(
            task.opens_result or (last and last.facts.get("guess"))
        )
        if self._is_guessing and last and last.text:  # results repeat whatever was asked for
            self._here -= words(last.text.value)
        start = max(0, view.text.find(view.heading))
        self._opening = view.text[start : start + 160]
        if self._here and not self._is_guessing:  # the prose under a heading says what kind it is
            onward = (words(c.name) for c in view.controls if c.href not in memory.passed_over)
            self._here |= (task.words & words(self._opening)).difference(*onward)
        self._left = task.words - memory.terms - self._here - self._already_set()
        self._rest = task.rest(self._left)
        controls = [c for c in view.controls if not c.href or _is_followed(c.href, fence)]
        self._repeated = Counter(each.name for each in controls)
        self._rarity = Rarity([words(each.name) & task.words for each in controls])
        moves = [move for each in controls for move in self._moves(each)]
        moves = [each for each in moves if (view.fingerprint, each.key) not in memory.dead]
        for move in moves:
            self._recall(move)
        if self._is_guessing:  # a site puts its best result first
            results = (m for m in moves if m.facts.get("lead"))
            for move in [*results][:1]:
                move.facts["first_result"] = 1
        self._add_submits(moves)
        self.moves = {f"{m.verb}_{n}": m for n, m in enumerate(_shortlist(moves), 1)}
        self.moves |= {each.verb: each for each in self._standing()}

    def state(self) -> dict[str, Any]:
        task, view, memory = self._task, self._view, self._memory
        fresh = [m for m in self.moves.values() if m.control and not m.facts["tried"]]
        complains = any(map(_TROUBLE.search, view.notices))
        return {
            "task": task.text,
            "url": ends(view.url, 300),
            "title": ends(view.title, 200),
            "heading": ends(view.heading or view.title, 200),
            "opening": self._opening,
            "text": ends(view.text, 2400),
            "notices": view.notices[:5],
            "steps": memory.told[-STEPS_SHOWN:],
            "not_yet_met": self._rest,
            "leads": [text for each in fresh for text in each.choices or [_topic(each)]],
            "share_met": 1 - share(self._left, task.words),
            "share_in_heading": share(task.words, self._here),
            "best_lead": max((each.facts.get("lead", 0) for each in fresh), default=0),
            "unfinished": self._is_unfinished(),
            "name_missing": self._name_missing(),
            "just_sent": memory.just_sent,
            "trouble": self._was_refused() or (memory.has_changed and complains),
            "not_started": memory.last is None,
            "idle_steps": memory.idle,
            "steps_without_effect": memory.duds,
            "nothing_untried": not fresh,
            "actions": {name: _option(move) for name, move in self.moves.items()},
        }

    def select_state(self, control: Control) -> dict[str, Any]:
        return {
            "task": self._task.text,
            "not_yet_met": self._rest,
            "select": control.label,
            "selected": ends(control.value, 120),
            "options": {
                f"option_{n}": {"text": ends(control.choices[n], 120), "named": named}
                for named, n in self._ranked(control)[:CHOICES_ASKED]
            },
        }

    def _is_unfinished(self) -> bool:
        task, memory = self._task, self._memory
        is_owed = any(each.is_owed and each not in memory.typed for each in task.texts)
        is_unchanged = task.changes and not memory.has_changed
        is_unsent = bool(memory.unsaved) or self._was_refused()
        return is_owed or is_unchanged or is_unsent or self._is_guessing

    def _was_refused(self) -> bool:
        """A login form that was sent has come back."""
        view, memory = self._view, self._memory
        typed = (c for c in view.controls if c.type == "password" and memory.tried["type", *c.key])
        is_login = any(each and _LOGS_IN.search(each.name) for each in map(view.submitter, typed))
        return is_login and memory.has_changed and not memory.unsaved

    def _name_missing(self) -> bool:
        """The page is about something with only part of a name in the task: a near miss."""
        names = (words(each.value) for each in self._task.texts if not each.is_owed)
        return any(each & self._left and each & self._here for each in names)

    def _already_set(self) -> set[str]:
        """What the task asks for and a select has already."""
        held = (words(each.value) for each in self._view.controls if each.kind == "select")
        return {term for each in held if each <= self._task.words for term in each}

    def _moves(self, control: Control) -> Iterator[Move]:
        if control.kind == "field":
            yield from self._typing(control) if control.type not in _NOT_TEXT else ()
        elif control.kind == "select":
            yield from self._selecting(control)
        elif control.kind in ("checkbox", "radio"):
            yield from self._ticking(control)
        elif control.name:
            yield self._clicking(control)

    def _clicking(self, control: Control) -> Move:
        task, own = self._task, words(control.name)
        around = words(control.context) - own
        # To change a thing, one first opens it for editing.
        is_generic = self._repeated[control.name] > 1
        opens = task.changes and not self._memory.has_changed and not self._saves(control)
        wanted = task.words | {"edit"} if opens else task.words
        met = (own | around if is_generic else own) & task.words
        new, exact = met & self._left, share(own, wanted)
        facts = {
            "new_words": self._rarity.of(new),
            "old_words": self._rarity.of(met - new),
            "nearby_words": min(2, self._rarity.of(around & self._left - new)),
            "exact": exact if met else 0,
            "first_word": bool(new & words(self._rest.partition(" ")[0])),
            "other_number": _has_number(own - task.words) and _has_number(self._left - new),
            "lead": max(exact, share(task.words, new)) if new else 0,
            "menu": control.in_menu or not (control.context or control.kind == "button"),
            # It may change something, so it is no way to explore.
            "rash": control.kind == "button" and (not own & wanted or self._is_idle(control)),
        }
        if control.name.lower() in ("yes", "no"):  # a filter's two sides
            is_denied = task.denies(around)
            is_meant = is_denied == (control.name.lower() == "no") and (is_denied or bool(new))
            facts |= {
                "exact": is_meant,
                "lead": is_meant,
                "new_words": facts["new_words"] * is_meant,
            }
            facts["rash"] = not is_meant
        if facts["rash"]:
            facts["lead"] = 0
        if met:  # "Editors", in a list headed "By groups"
            met |= words(" ".join(control.context.split()[:2])) & task.words
        move = Move("click", control, facts=facts, terms=met)
        facts["rash"] = facts["rash"] or bool(not new and hazard_of(move, self._view))
        return move

    def _saves(self, control: Control) -> bool:
        """It is part of a form that stores something, as a filter or a search does not."""
        if control.kind == "link":
            return False
        button = control if control.kind == "button" else self._view.submitter(control)
        return control.posts or bool(button and _SAVES.match(button.name))

    def _is_idle(self, button: Control) -> bool:
        """It would send a blank form, or save one that has not been changed."""
        if _SAVES.match(button.name) and not self._memory.unsaved:
            return True
        fields = [c for c in self._view.form_of(button) if c.kind == "field" and button.form]
        return bool(fields) and not any(each.value for each in fields)

    def _ticking(self, control: Control) -> Iterator[Move]:
        if control.kind == "radio" and control.checked:
            return
        own = words(control.name)
        is_wanted = control.kind == "radio" or control.checked == self._task.turns_off
        named = share(own, self._task.words) if is_wanted and own & self._left else 0
        is_asked = named >= 0.5 and (self._task.changes or not self._saves(control))
        facts = {"asked": named * is_asked, "lead": named * is_asked, "rash": not is_asked}
        met = (own | words(control.context)) & self._task.words
        yield Move("click", control, facts=facts, terms=met)

    def _ranked(self, select: Control) -> list[tuple[float, int]]:
        """Its other options, by how fully the task names them."""
        found = []
        for index, choice in enumerate(select.choices):
            if choice and choice != select.value:
                own = words(choice)
                named = share(own, self._task.words) if own & self._left else 0.0
                found.append((named * (1 + len(own & self._left) / 10), index))
        return sorted(found, key=lambda each: -each[0])

    def _selecting(self, control: Control) -> Iterator[Move]:
        if ranked := self._ranked(control):
            named = min(1.0, ranked[0][0]) if ranked[0][0] > 0.5 else 0.0
            met = words(control.name) & self._task.words
            # A word in common, as "user" in "User permissions", is no request to change a record.
            is_meant = named or (met & self._left and 2 * len(met) > len(words(control.name)))
            is_unasked = not (is_meant and self._task.changes) if self._saves(control) else False
            facts = {
                "asked": named * (not is_unasked),
                "lead": named * (not is_unasked),
                "new_words": self._rarity.of(met & self._left),
                "rash": is_unasked,
            }
            choices = [ends(control.choices[n], 120) for _, n in ranked[:CHOICES_SHOWN]]
            yield Move("select", control, facts=facts, terms=met, choices=choices)

    def _typing(self, control: Control) -> Iterator[Move]:
        if control.key in (each.control.key for each in self._memory.unsaved if each.control):
            return
        texts = [each for each in self._task.texts if each not in self._memory.typed]
        if control.type == "password" and not control.value:  # it may be asked for twice
            texts += [m.text for m in self._memory.unsaved if m.text and m.text.source == "secret"]
        fits = [(self._fit(text, control), text) for text in texts if text.value != control.value]
        fits = sorted((each for each in fits if each[0]), key=lambda each: -each[0])
        verb, met = "search" if control.is_search else "type", words(control.name)
        for fit, text in fits[: 1 if fits and fits[0][0] >= 0.5 else 4]:
            said = frozenset() if text.is_owed else words(text.value)
            facts = {"asked": fit, "lead": fit * (fit >= 0.5)}
            yield Move(verb, control, text, facts=facts, terms=(met | said) & self._task.words)
        if fits:
            return
        if control.is_search and self._rest and not self._memory.has_changed:
            named = (t.value for t in texts if not t.is_owed and self._is_sought(words(t.value)))
            guess = Text(next(named, self._rest), "guess")
            facts = {"guess": 1, "asked": 0.5 * self._name_missing()}
            if guess not in self._memory.typed:
                yield Move(verb, control, guess, facts=facts)
        elif self._can_write and not control.value and control.type != "password":
            facts = {"asked": 0.5 * self._task.changes}
            yield Move(verb, control, Text("…", "writer"), facts=facts, terms=met & self._left)

    def _is_sought(self, name: frozenset[str]) -> bool:
        return share(name, self._left) >= 0.5

    def _fit(self, text: Text, field: Control) -> float:
        """From 0, which rules it out, to 1."""
        label, cue = words(field.name), words(text.cue)
        if text.source == "query":
            return 1.0 if field.is_search else 0.3 * (field.type == "text" and not field.posts)
        if text.is_owed:
            named = share(cue, label | words(f"{field.hints} {field.type}"))
            if field.type == "password":
                return max(named, 0.5) if text.source == "secret" else named * (named == 1)
            if named or text.source == "secret" or field.is_search:
                return named and 0.8 * named + 0.2 * share(label, cue)
            return 0.1 * (not field.value)  # the model may find that they mean the same
        if field.is_search or field.type == "password" or not words(text.value) & self._left:
            return 0.0
        is_numeric = field.type == "number" or field.value.isdigit()
        if is_numeric and not text.value.replace(".", "").isdigit():
            return 0.0
        if field.type == "email" or "@" in text.value:
            return float("@" in text.value and "email" in words(f"{field.name} {field.type}"))
        if label & cue:
            is_last = label & words(" ".join(text.cue.split()[-2:]))
            return 0.5 + 0.3 * share(label, cue) + 0.2 * bool(is_last)
        if is_numeric or (field.value and frozenset() < words(field.value) <= cue):  # "A to B"
            return 0.5 * self._task.changes
        # Among several fields, a guess would save the text in the wrong one.
        first = next(each for each in self._view.form_of(field) if each.kind == "field")
        return 0.4 * (
            text.source == "quoted" and self._task.changes and not field.value and field is first
        )

    def _recall(self, move: Move) -> None:
        assert move.control
        memory, href = self._memory, move.control.href
        is_here = href in self._view.addresses and not href.endswith("#")
        move.facts["tried"] = memory.tried[move.key] or is_here or href in memory.visited
        if href and href in memory.passed_over:  # the site's furniture, on every page
            move.facts |= {"lead": 0, "new_words": 0, "first_word": 0}
        if href.partition("#")[0] in self._view.addresses and "#/" not in href:
            move.facts["lead"] = 0  # a place on this same page
            move.facts["tried"] += not move.facts.get("new_words")

    def _add_submits(self, moves: list[Move]) -> None:
        if not (unsaved := self._memory.unsaved):
            return
        edited = {each.control.key for each in unsaved if each.control}
        fields = [each for each in self._view.controls if each.key in edited]
        if not fields:
            return
        form, button = self._view.form_of(fields[-1]), self._view.submitter(fields[-1])
        if not button and fields[-1].kind == "field":
            moves.append(Move("enter", fields[-1], facts={"tried": 0}))
        own = [each for each in moves if each.control in form]
        is_early = any(m.facts.get("asked", 0) >= 0.1 and not m.facts["tried"] for m in own)
        for move in moves:
            if move.verb == "enter" or move.control is button:
                move.facts = {"submits": 1, "early": is_early, "tried": 0}
            elif move in own and move.facts.get("lead") and not move.edits:
                is_button = bool(move.control and move.control.kind == "button")
                move.facts |= {"submits": is_button, "early": is_early, "abandons": not is_button}
            elif not (move.edits and move in own):
                move.facts["abandons"] = 1

    def _standing(self) -> Iterator[Move]:
        view, memory = self._view, self._memory
        abandons = bool(memory.unsaved)
        if view.scrollable is not None:
            yield Move("scroll", facts={"retreat": 1, "tried": memory.tried["scroll",] / 4})
        if memory.links and (view.fingerprint, ("back",)) not in memory.dead:
            yield Move("back", facts={"retreat": 1, "abandons": abandons})
        met = 1 - share(self._left, self._task.words)
        yield Move("done", facts={"rash": self._is_unfinished(), "finished": met})


def _has_number(found: frozenset[str]) -> bool:
    return any(each[0].isdigit() for each in found)


def _is_followed(href: str, fence: Fence) -> bool:
    return href.startswith("javascript:") or fence.allows(href)


def _shortlist(moves: list[Move]) -> list[Move]:
    """Every control is ranked. Ties go to those in view, so that scrolling brings up the rest."""

    def worth(move: Move) -> tuple[float, bool]:
        get = move.facts.get
        bearing = 3 * (get("asked", 0) + get("submits", 0)) + get("new_words", 0) + get("lead", 0)
        bearing += 0.4 * (get("nearby_words", 0) + get("guess", 0)) + 0.1 * get("old_words", 0)
        return bearing - get("tried", 0), bool(move.control and move.control.in_view)

    best: dict[object, Move] = {}
    for move in sorted(moves, key=worth, reverse=True):
        is_link = move.control and len(move.control.key) == 1
        best.setdefault(move.key if is_link else move, move)
    kept = {*[*best.values()][:SHORTLIST]}
    return [each for each in moves if each in kept]


def _topic(move: Move) -> str:
    return move.control.label if move.control else ""


def _option(move: Move) -> dict[str, Any]:
    is_supplied = move.text and move.text.source == "value"
    option = {
        "does": str(move),
        "label": _topic(move),
        "choices": move.choices,
        "value_name": move.text.cue if move.text and is_supplied else "",
    } | {name: round(float(value), 2) for name, value in move.facts.items()}
    return {name: value for name, value in option.items() if value}
