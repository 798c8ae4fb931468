"""Which actions buy, send or delete, and so have to pass the gate."""

import re
from collections.abc import Callable, Sequence
from urllib.parse import urlsplit

from adjudge.agents.advice import ends
from adjudge.agents.browsing.moves import Move
from adjudge.agents.browsing.page import Control, View
from adjudge.agents.gate import Gate

Approve = Callable[[str], bool]

_VERBS = {
    "delete": r"delet(?:e|ion)|remove|erase|destroy|discard|trash|wipe|purge|revoke|terminate"
    r"|deactivate|empty|clear (?:all|history|data)"
    r"|(?:cancel|close) (?:\w+ )?(?:account|order|booking|subscription|plan|reservation)",
    "buy": r"buy|pay|purchase|order(?! (?:by|history|status|details|review|summary))|donate"
    r"|(?:place|confirm|complete|submit|make) (?:\w+ )?(?:order|payment|booking|bid|checkout)"
    r"|subscribe|upgrade|renew|transfer|withdraw|book|reserve|rent|charge",
    "send": r"send|post|publish|reply|forward|tweet|invite|share"
    r"|(?:submit|add) (?:\w+ )?(?:comment|message|review|request|application|report|feedback)",
}
_PATTERNS = {kind: re.compile(rf"\b(?:{each})\b", re.IGNORECASE) for kind, each in _VERBS.items()}
_AGREES = re.compile(
    r"\W*$|(?:yes|ok|okay|confirm|continue|proceed|submit|finish|go|do it)\b", re.I
)
_MESSAGE = re.compile(r"\b(?:message|comment|reply|chat|send)\b", re.IGNORECASE)
_OWN = re.compile(r"\W*\w+ (?:all )?(?:my|this)\b", re.IGNORECASE)  # a help page says "your"
_CARD = re.compile(r"\bcc-|card ?(?:number|no)|\b(?:cv[vc]|iban)\b", re.IGNORECASE)


def _kind(text: str, *, leading: bool = False) -> str | None:
    text = re.sub(r"[\W_]+", " ", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", text)).strip()
    kinds = (k for k, each in _PATTERNS.items() if (each.match if leading else each.search)(text))
    return next(kinds, None)


def _address(url: str) -> str | None:
    """By its last part, or an `action` parameter: /post/7/edit sends nothing."""
    parts = urlsplit(url if "[" not in url else "")
    names = [each for each in parts.path.split("/") if each and not each.isdigit()]
    asked = re.findall(r"\b(?:action|do|op)=(\w+)", parts.query)
    return _kind(" ".join([*names[-1:], *asked]))


def hazard_of(move: Move, view: View) -> str | None:
    if not (control := move.control) or move.verb == "type":
        return None
    if move.edits:  # some act as soon as they are set
        acts = control.is_scripted or not (control.form and view.submitter(control))
        return _kind(move.chosen or control.name, leading=True) if acts else None
    if move.verb != "click":  # Enter presses the form's first button, which may not be the nearest
        buttons = [each for each in view.form_of(control) if each.type == "submit" and each.form]
        pressed = (*buttons[:1], view.submitter(control))
        kinds = (_pressing(each, view) for each in pressed if each)
        kind = next(filter(None, kinds), None) or _submitting(control, view)
        return kind or ("send" if move.verb == "enter" and _MESSAGE.search(control.name) else None)
    if len(control.key) > 1:
        return _pressing(control, view)
    # A plain link that speaks of ordering or posting is mostly something to read.
    kind = _kind(control.name, leading=True)
    is_worded_so = len(control.name.split()) <= 3 or _OWN.match(control.name)
    is_command = kind and (control.is_scripted or is_worded_so or kind == _address(control.href))
    is_deletion = _address(control.href) == "delete" and "." not in control.href.rsplit("/")[-1]
    return kind if is_command else "delete" if is_deletion else None


def _pressing(button: Control, view: View) -> str | None:
    kind = _kind(button.name) or _submitting(button, view)
    if kind or not _AGREES.match(button.name):
        return kind
    has_message = any(each.type == "textarea" for each in view.form_of(button))
    around = _kind(button.dialog or f"{button.context} {view.heading}")
    return around or ("send" if has_message else None)


def _submitting(control: Control, view: View) -> str | None:
    form = view.form_of(control)
    if any(_CARD.search(f"{c.name} {c.hints}") for c in form if c.kind == "field" and c.value):
        return "buy"
    held = (c.value if c.kind == "select" else c.name * c.checked for c in form if control.form)
    if any(_kind(each, leading=True) == "delete" for each in held):
        return "delete"
    return _address(control.target) if control.posts else None


class Guard:
    """`said` is the person's own words. Nothing from a page is ever among them."""

    def __init__(self, gate: Gate, said: Sequence[str], approve: Approve | None):
        self._gate, self._said, self._approve = gate, said, approve
        self._passed: str | None = None
        self.refusal: str | None = None

    def allows(self, move: Move, view: View) -> bool:
        self._passed = None
        kind = hazard_of(move, view)
        return not kind or self._check(kind, str(move), view)

    def confirms(self, message: str, view: View) -> bool:
        """A page asks only before something that matters, so any such dialog is gated."""
        kind = _kind(message) or self._passed or "confirm"
        return kind == self._passed or self._check(kind, f"Agree to “{ends(message, 300)}”", view)

    def _check(self, kind: str, action: str, view: View) -> bool:
        call = {"action": action, "page": ends(view.url, 300)}
        ruling = self._gate.check(f"browser_{kind}", call, messages=self._said)
        question = f"{action} on {call['page']} may {kind} something."
        if ruling.outcome == "ask" and self._approve and self._approve(question):
            self._gate.approved(ruling)
        elif ruling.outcome != "allow":
            why = "No person approved it." if ruling.outcome == "ask" else ruling.reason
            self.refusal = f"{question} {why}"
            return False
        self._passed = kind
        return True
