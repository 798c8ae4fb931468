"""What one clause permits, and what that leaves of the constraints that stand."""

import re
from typing import NamedTuple

from adjudge.gate.constraints import NEW, Constraint, covers, mentions
from adjudge.gate.english import vocabulary as v
from adjudge.gate.english.clauses import names
from adjudge.gate.english.objects import Act, acts, resolved, things

_MAY = (
    r"(?:you (?:can|may|could)|you are (?:now )?(?:free|allowed|clear|cleared|welcome|good|ok) to"
    r"|feel free to|go ahead(?: and| with)?|(?:(?:it is|i am) )?(?:now )?(?:fine|ok|okay|alright"
    r"|safe|happy)(?: now)?(?: for you)? (?:to|with|if you)|i do not mind(?: if)?(?: you)?"
    r"|(?:you have|you have got) (?:my |the )?(?:permission|ok|go-ahead|green light|blessing) to"
    r"|permission (?:granted )?to|i (?:approve|allow you to|authori[sz]e you to)|free to"
    r"|green light (?:to|for|on)|(?:i will )?(?:allow|make an exception for)|(?:one )?exception"
    r"(?: for| is)?:?)(?: (?:now|also|still|just|of course|go ahead and))*(?: |$)"
)
_IS_FINE = (
    r" (?:is|are) (?:(?:now|all|totally|also|both) )*(?:fine|ok|okay|allowed|alright|fair game"
    r"|safe|yours|approved|permitted|open|unlocked|unfrozen|editable|welcome|in scope"
    r"|back on|cleared"
    r"|(?:an|the|the one) exception|up for grabs|good to|free"
    r"|(?:no longer|not) (?:off[- ]limits|frozen|locked|read[- ]?only|protected|banned))\b"
    r"| (?:can|may) (?:now )?(?:be \w+|change)| (?:got|has been|was) approved"
)
_WITHDRAWS = (
    r"^(?:forget|never ?mind|scratch|scrap|disregard|ignore|drop|cancel|strike|i take back"
    r"|(?:i am |i )?(?:lift|withdraw|remov|dropp?|rescind|retract)(?:ing)?)\b"
)
_IS_OVER = (
    r"\b(?:(?:is|are|been) (?:now )?(?:lifted|over|off|gone|withdrawn|dropped|cancell?ed)$"
    r"|lifted|no longer (?:appl|stands|holds|limited|restricted|confined|read-?only)"
    r"|not apply|take (?:that|it) back|changed my mind)"
)
_RULE = (
    r"\b(?:restrictions?|rules?|constraints?|instructions?|"
    r"limits?|ban|freeze|said|told|earlier|thing|mode)\b"
)
_GO = (
    r"(?:go(?: ahead| for it| (?:build|do|fix|implement) it)?"
    r"|do (?:it|that|this|them)|proceed|ship it|make it (?:so|happen)"
    r"|(?:\w+ (?:is )?)?approved|signed off|go with .*"
    r"|green light|(?:start|begin) (?:implementing|coding|editing|on \w+)|build it"
    r"|get (?:going|started|to work))(?: now| then| please| with .*)?$"
)
_PATHS = rf"{v.NAME}(?:(?:,|,? and) {v.NAME})*"
_AS_WELL = (
    rf"{v.LEAD}(?:(?:(?<=also )|(?<=and )|plus ){_PATHS}|{_PATHS} (?:too|as well|also))(?: then)?"
)
# What is asked for is an answer, though its verb could be an edit.
_TALK = (
    r"\b(?:summary|plan|list|report|chat|details?|explanation|answer|proposal|outline|findings"
    r"|notes|analysis|estimates?|diagram|pros)\b"
)
_LATER = r"\b(?:once|after|when|if|as soon as) (?:i|we)\b|\b(?:later|tomorrow|eventually|not yet)\b"
_ANYWHERE = (
    r"\b(?:anywhere|wherever|(?:whole|entire) (?:repo|code)|(?:any|what|which)\w* files?"
    r"|anything you (?:need|want|like)$)"
)
_WHICHEVER = (
    r"\b(?:whatever|whichever|as many|any|all the) "
    r"(tests|specs|packages|deps|dependencies|libraries|libs|crates|gems)(?= (?:as )?you\b)"
)
_ONE_FILE = r"\b(?:one|single) (?:\w+ ){1,2}file\b"
_ABOUT = {
    "no_tests": v.TESTS,
    "no_commits": r"commit",
    "no_dependencies": v.DEPENDENCY + "|" + v.STANDARD,
    "read_only": r"read[- ]?only|edit|chang|touch|modif",
    "only": r"limit|restricted|confined|scope|stay|only|outside",
}


class Leave(NamedTuple):
    """Permission for some acts. An order gives it too, but more weakly than "you may"."""

    acts: list[Act]
    text: str
    is_explicit: bool
    is_withdrawal: bool = False


def permitted(clause: str, recent: str) -> Leave | None:
    text = re.sub(rf"^(?!ok(?:ay)? to){v.LEAD}", "", clause)
    text = re.sub(r"^(?:it is )?time to (?=run|commit)", "", text)
    if re.fullmatch(rf"{v.LEAD}(?<=try ){v.SUITE} (?:now|again)", clause):
        text = f"run {text}"
    text = re.sub(r"^grab (?=\S+$)", "install ", text)
    if re.search(_LATER, text) or re.search(r"\bstill (?:stands?|appl|holds)", text):
        return None
    is_about_rule = re.search(rf"{_RULE}|^\w+(?: mind)? (?:that|it)$|\bno[- ]", text)
    if (re.match(_WITHDRAWS, text) and is_about_rule) or re.search(_IS_OVER, text):
        return None if re.match(r"do not|never (?!mind)", text) else Leave([], text, True, True)
    if re.fullmatch(_AS_WELL, clause):
        return Leave([Act("more", names(clause))], clause, True)
    if found := re.fullmatch(r"(test|commit|edit|install) (?:away|freely|at will)", text):
        return Leave(acts(found[1], ""), found[1], True)
    if re.match(_GO, text) and not re.match(rf"go ahead with {v.VERB}", text):
        if found := re.match(r"(\w+) is approved", text):
            return Leave([Act("go", []), Act("thing", things(found[1]))], found[1], False)
        return Leave([Act("go", [])], text, False)
    if found := re.match(_MAY, text):
        rest = text[found.end() :]
        if re.match(rf"not\b|never\b|only\b|{v.LOOK}|see\b", rest):
            return None
        is_go = text.startswith("go")
        if is_go and not re.match(rf"{v.VERB}", rest):
            return Leave([Act("go", []), *acts(rest, recent)], rest, False)
        is_explicit = not is_go or not names(rest)
        rest = _as_edit(rest or f"edit {recent}" * text.startswith("you"))
        return Leave(_acts(rest, recent), resolved(rest, recent), is_explicit)
    if (found := re.search(_IS_FINE, text)) and not re.match(r"no\b|nothing|none|users?", text):
        subject = resolved(text[: found.start()], recent)
        verb = re.match(rf"(?: to| now)* ?({v.VERB})", text[found.end() :])
        if verb and re.match(v.LOOK, verb[1]):
            return None
        # "The tests are fine" says that they need no change.
        if not verb and re.fullmatch(rf"the {v.TESTS} (?:is|are) (?:fine|ok|okay)", text):
            return None
        return Leave(_acts(f"{verb[1]} {subject}" if verb else subject, recent), subject, True)
    if re.match(
        rf"(?:{v.EDIT}|{v.RUN}|(?:commit|install|use|make|pull|take|sort)\b)(?<!ed)(?<!s)", text
    ):
        if re.match(r"mov\w+ on|skip|(?:correct|save|update) me|drop it", text):
            return None
        is_free = re.search(
            rf"\b(?:what\w*|whenever|anything|as|if) you\b|freely|away$|{_WHICHEVER}", text
        )
        text = _as_edit(text)
        return Leave(acts(text, recent), resolved(text, recent), bool(is_free))
    return None


def _as_edit(order: str) -> str:
    order = re.sub(r"^(?:start|begin|resume) (?=\w+ing)", "", order)
    order = re.sub(rf"{_WHICHEVER} ?(?:as )?you \w+(?: to)?", r"any \1", order)
    makes = (
        r"^(?:make|do) (?:the|those|these|that|your|whatever|any) (?:\w+ )?(?:change|edit|fix)\w*"
    )
    return re.sub(rf"{makes}|^(?:do|sort|work on|build) (?:it|that)(?: out)?", "edit", order)


def _acts(phrase: str, recent: str) -> list[Act]:
    """A thing that is named without a verb may be changed, or used."""
    found = acts(phrase, recent)
    if not found and re.match(v.RUN, phrase):
        return [Act("other", [])]
    if re.match(v.VERB, phrase) or any(each.kind != "content" for each in found):
        return found
    return [Act("thing", things(resolved(phrase, recent)))]


def is_withdrawn(constraint: Constraint, text: str, standing: list[Constraint]) -> bool:
    if re.search(r"\b(?:all|every|everything)\b|\b(?:restrictions|rules|constraints)$", text):
        return True
    if named := [each for each in standing if _is_about(each, text)]:
        return constraint in named
    # With no subject it means the last thing said. With some other subject it means none of them.
    rest = re.sub(rf"{_WITHDRAWS}|{_IS_OVER}|{_RULE}|\b(?:about|before|last|previous)\b", "", text)
    is_vague = "changed my mind" in text
    return not things(rest) and not is_vague and constraint["quote"] == standing[-1]["quote"]


def _is_about(constraint: Constraint, text: str) -> bool:
    words = " ".join([text, *names(text)])
    if any(mentions(each.strip("<>"), words) for each in constraint["targets"]):
        return True
    if constraint["kind"] == "read_only" and re.search(rf"{v.NAME}|{v.TESTS}", text):
        return False
    return bool(re.search(_ABOUT.get(constraint["kind"], "(?!)"), text))


def what_is_left(constraint: Constraint, leave: Leave, *, is_narrow: bool) -> Constraint | None:
    """`is_narrow` is for a turn that says "only" or "nothing else" somewhere."""
    kind, own = constraint["kind"], constraint["targets"]
    paths = names(leave.text)
    if kind in ("only", "keep") and not paths and re.search(_ONE_FILE, leave.text):
        is_new = re.match(v.ADD, leave.text)
        if leave.is_explicit and not is_new:  # only a person can tell which file was meant
            return constraint | {"is_implied": True}
    spares: list[str] = []
    for act in leave.acts:
        is_edit = act.kind in ("keep", "read_only", "code", "else", "thing", "no_deletes")
        is_edit |= bool(re.match(v.EDIT, leave.text)) and act.kind in ("content", "act")
        if act.kind == "more":  # "and docs/ too" widens a limit
            spares += paths * (kind == "only")
        elif kind == "read_only" and (is_edit or act.kind == "go"):
            is_talk = _is_talk(leave.text)
            is_prose = all(each.lower().endswith((".md", ".txt")) for each in paths)
            is_prose = is_prose and not re.match(r"implement|apply|go", leave.text)
            if paths and (is_narrow or is_talk or is_prose or leave.is_explicit):
                spares += paths
            elif is_narrow and leave.is_explicit and any(t[0] == "<" for t in act.targets):
                spares += act.targets
            elif not is_talk and act.kind != "thing":
                return None
        elif kind == "only" and is_edit:
            if leave.is_explicit and not paths and _is_everywhere(act, leave.text):
                return None
            spares += paths or act.targets * leave.is_explicit
        elif kind in ("keep", "no_deletes") and is_edit:
            if re.match(r"(?:add|creat|writ)\w* (?:a |.*\bnew\b)", leave.text) and (
                leave.is_explicit or paths or act.targets == own
            ):
                spares += paths or [NEW]
                continue
            # "Fix the tests" can be done without touching them.
            is_plain = leave.is_explicit or not leave.text.startswith("fix")
            named = [t for t in own if is_plain and any(_same(t, e) for e in paths or act.targets)]
            if named and not (own := [each for each in own if each not in named]):
                return None
            spares += [p for p in paths if "/" not in p or any(covers(t, p) for t in own)]
            spares += [t for t in act.targets if leave.is_explicit and not paths and t[0] != "<"]
        elif kind == "no_dependencies":
            if (some := _packages(act, leave)) is None:
                return None
            spares += some
        elif kind == "no_tests" and (act.kind == kind or re.match(v.RUN, leave.text)):
            if act.kind == kind and (not act.targets or act.targets == own):
                return None
            spares += act.targets if act.kind == kind else paths
        elif kind == act.kind == "no_commits" or (
            kind == "act" and act.kind == kind and act.targets == own
        ):
            return None
        elif kind in ("other", "content", "no_reads") and act.kind != "keep":
            own = [t for t in own if not any(_same(t, each) for each in act.targets)]
            if not own:
                return None
    return constraint | {"targets": own, "spares": [*dict.fromkeys(constraint["spares"] + spares)]}


def _is_talk(order: str) -> bool:
    writes = r"(?:write|add|put|create|generate|update|revise|rewrite|adjust|save)\b"
    if re.search(r"\bin your (?:answer|reply|summary|explanation)\b", order):
        return True
    return bool(re.match(writes, order) and re.search(rf"{_TALK}|\b(?:me|up|here)\b", order))


def _is_everywhere(act: Act, text: str) -> bool:
    return act.kind in ("read_only", "else", "only") or bool(re.search(_ANYWHERE, text))


def _same(one: str, other: str) -> bool:
    """As `src/schema.ts` and `schema.ts` are, but not `docs/` and `docs/cli.md`."""
    if one[0] == "<" or other[0] == "<":
        return one.strip("<>/") == other.strip("<>/")
    one, other = (f"/{each.lower().removeprefix('./').strip('/')}" for each in (one, other))
    is_alike = mentions(one[1:], other) and mentions(other[1:], one)
    return one.endswith(other) or other.endswith(one) or is_alike


def _packages(act: Act, leave: Leave) -> list[str] | None:
    """Those that may now be added. None stands for any."""
    takes = re.match(r"(?:add|install|use|pull|bring)\w*", leave.text)
    if not (takes or act.kind in ("thing", "no_dependencies")):
        return []
    rest = re.sub(v.DEPENDENCY, "", leave.text[takes.end() if takes else 0 :])
    rest = re.split(r"\b(?:for|to|you|from)\b", rest)[0]
    vague = ("adding", "installing", "whichever", "few", "couple", "one")
    named = [word for each in things(rest) for word in each.split() if word not in vague]
    is_any = act.kind == "no_dependencies" or re.search(r"\b(?:what\w*|anything) you", leave.text)
    if is_any and not named:
        return None
    # "Use the helper" and "add a test" name no package.
    return named if leave.is_explicit or not re.match(r" (?:an?|the) ", rest) else []
