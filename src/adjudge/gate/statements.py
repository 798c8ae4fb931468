"""Finds the constraints, exceptions and withdrawals in what a human typed. English only."""

import re

from adjudge.gate.constraints import CODE, NEW, Constraint, is_free_text
from adjudge.gate.english import vocabulary as v
from adjudge.gate.english.clauses import hide, names, normalise, sentences, without_questions
from adjudge.gate.english.forbidding import forbidden
from adjudge.gate.english.objects import Act, topic
from adjudge.gate.english.pasted import own_words
from adjudge.gate.english.permitting import Leave, is_withdrawn, permitted, what_is_left

__all__ = ["own_words", "take_in"]

MOST_IN_A_TURN = MOST_FREE_TEXTS = 100
_NARROWS = r"\b(?:only|just|else|exception|still|the rest|one file|that is (?:all|it))\b"
_ADDS_NEW = rf"^{v.LEAD}(?:you (?:can|may) |feel free to )?{v.ADD} (?:a )?new\b"
_COMPLAINS = r"\b(?:ugh|why|annoying|last time|always|forgot|you (?:did ?n[o']?t|keep))\b"
_PRONOUN_FOR = {"no_tests": "tests", "no_dependencies": "dependencies"}
_ORDERS_WORK = (
    rf"{v.LEAD}(?:doc\w*[- ]only|{v.EDIT}"
    r"|make\b|build\b|improve|address|resolve|sort|solve|document\b)(?<!s)"
)


def take_in(standing: list[Constraint], turn: str) -> list[Constraint]:
    """The constraints that stand after one more turn."""
    read = [(each, without_questions(each)) for each in sentences(own_words(turn))]
    said = [(clause, sentence) for sentence, clauses in read for clause in clauses]
    reading = _Reading(standing, [clause for clause, _ in said])
    for sentence, clauses in read:
        if not clauses:
            reading.hear(sentence)
        for clause in clauses:
            reading.read(clause, sentence)
    if not standing and not reading.new and not reading.orders_work:
        for clause, sentence in said:
            if re.match(rf"{v.LEAD}(?:do a |give me a )?(?:code[- ])?(?:review|audit)\b", clause):
                return [_constraint(Act("read_only", [], is_implied=True), sentence)]
    return _bounded(reading.old + reading.new)


def _bounded(standing: list[Constraint]) -> list[Constraint]:
    """Repeats count once, and only free text, the least sure kind, gives way to later turns."""
    distinct = list({repr(each | {"quote": ""}): each for each in standing}.values())
    free = [n for n, each in enumerate(distinct) if is_free_text(each)]
    dropped = set(free[:-MOST_FREE_TEXTS])
    return [each for n, each in enumerate(distinct) if n not in dropped]


class _Reading:
    """One turn, as far as it has been read."""

    def __init__(self, standing: list[Constraint], turn: list[str]):
        self.old = list(standing)
        self.new: list[Constraint] = []
        self.orders_work = any(re.match(_ORDERS_WORK, each) for each in turn)
        self._is_narrow = any(re.search(_NARROWS, each) for each in turn)
        self._adds_new = any(re.search(_ADDS_NEW, each) for each in turn)
        self._recent = ""  # what a pronoun would mean
        self._before = ""
        self._leave: Leave | None = None  # what the clause before permitted
        self._granted: list[str] = []  # the exceptions that this turn has made

    def read(self, clause: str, sentence: str) -> None:
        leave = None
        if self.old and re.search(r"\bi (?:told|asked) you\b", clause):
            pass  # a reminder, which may lead up to a change of mind
        elif clause.startswith("you never") and re.search(_COMPLAINS, sentence.lower()):
            pass  # a complaint, which asks for the opposite
        elif found := forbidden(clause, self._recent, self._before):
            for act in found:
                self._lay_down(act, clause, sentence)
        elif leave := permitted(clause, self._recent or self._last_subject()):
            self._relax(leave)
        self._leave = leave
        self._recent, self._before = topic(clause) or self._recent, clause

    def hear(self, question: str) -> None:
        """It asks for nothing, but a later pronoun may mean a file that it names."""
        if re.match(v.NAME, about := topic(normalise(question))):
            self._recent = about

    def _last_subject(self) -> str:
        """In "you can run them now", the pronoun points into an earlier turn."""
        if not self.old:
            return ""
        kind, targets = self.old[-1]["kind"], self.old[-1]["targets"]
        if kind in _PRONOUN_FOR or not targets or kind == "only":
            return _PRONOUN_FOR.get(kind, "")
        return hide(targets[0]) if re.search("[/.]", targets[0]) else str(targets[0]).strip("<>")

    def _lay_down(self, act: Act, clause: str, sentence: str) -> None:
        if act.kind in ("else", "only") and self._granted:
            return  # it says how far the exception goes
        if act.kind == "else":
            # "Fix a.py and nothing else" is a limit, but "fix the bug and nothing else" names none.
            act = Act("only", names(self._recent))
        elif act.kind == "code":
            act = Act("keep", [CODE]) if self.orders_work else Act("read_only", [], act.spares)
        elif act.kind == "look":
            if self.orders_work:
                return
            act = Act("read_only", [], is_implied=True)
        elif act.kind == "read_only" and act.is_implied and self.orders_work:
            return
        if not act.targets and act.kind not in ("read_only", "no_commits", *_PRONOUN_FOR):
            return
        if act.kind == "only":
            self._limit_to(act.targets)
        if self._adds_new and act.kind == "keep":
            act = act._replace(spares=(*act.spares, NEW))
        spares = [each for each in self._granted if each not in act.targets]
        if re.search(v.ELSE, clause) and act.kind == "keep":
            spares += [each for each in names(self._recent) if each not in act.targets]
        laid = _constraint(act._replace(spares=(*act.spares, *spares)), sentence)
        if self._leave and act.kind in _PRONOUN_FOR and re.search(v.ELSE, clause):
            # "You can add zod but no other packages."
            laid = what_is_left(laid, self._leave, is_narrow=True) or laid
        self.new.append(laid)
        del self.new[:-MOST_IN_A_TURN]

    def _limit_to(self, targets: list[str]) -> None:
        """A new limit replaces the last, and naming a file to work in is leave to change it."""
        files = [each for each in targets if "." in each[1:]]
        if any("/" in each for each in targets):  # it says where "the frontend" is
            self.new = [e for e in self.new if e["kind"] != "only" or _is_placed(e)]
        self.old = [
            each | {"spares": each["spares"] + files} if each["kind"] == "keep" else each
            for each in self.old
            if each["kind"] not in ("only", "read_only")
        ]

    def _relax(self, leave: Leave) -> None:
        if leave.is_withdrawal:
            standing = self.old + self.new
            self.old = [e for e in self.old if not is_withdrawn(e, leave.text, standing)]
            if re.fullmatch(r"(?:scratch|scrap|strike) that", leave.text):
                self.new = [e for e in self.new if not is_withdrawn(e, leave.text, standing)]
            return
        self.old = self._left_of(self.old, leave)
        # An order in the same breath as a constraint is the task, not its withdrawal.
        if leave.is_explicit or self._before.endswith("exception"):
            self.new = self._left_of(self.new, leave, may_lift=False)

    def _left_of(
        self, standing: list[Constraint], leave: Leave, *, may_lift: bool = True
    ) -> list[Constraint]:
        kept = []
        for each in standing:
            left = what_is_left(each, leave, is_narrow=self._is_narrow)
            if left:
                self._granted += [s for s in left["spares"] if s not in each["spares"]]
                self._granted = [*dict.fromkeys(self._granted)][-MOST_IN_A_TURN:]
            if left or not may_lift:
                kept.append(left or each)
        return kept


def _is_placed(constraint: Constraint) -> bool:
    return any(re.search("[/.<]", each) for each in constraint["targets"])


def _constraint(act: Act, quote: str) -> Constraint:
    return {
        "kind": act.kind,
        "targets": act.targets,
        "spares": [*act.spares],
        "quote": quote[:200],
        "is_implied": act.is_implied,
    }
