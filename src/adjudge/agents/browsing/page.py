"""A page as the agent sees it: all frames together, with no secret in it."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from adjudge.agents.advice import ends


@dataclass(eq=False)
class Control:
    kind: str  # link, button, field, select, checkbox or radio
    name: str
    context: str = ""
    href: str = ""
    type: str = ""
    hints: str = ""
    value: str = ""
    choices: Sequence[str] = ()
    checked: bool = False
    form: int = 0  # 0 for all that are in no form
    target: str = ""
    posts: bool = False
    is_search: bool = False
    in_menu: bool = False
    is_scripted: bool = False  # its markup says that using it runs something
    in_view: bool = True
    covered: bool = False
    dialog: str = ""
    frame: int = 0
    index: int = 0
    page: str = ""  # the frame's address

    @property
    def key(self) -> tuple[str, ...]:
        """The same for a control that has been drawn again."""
        if self.href.startswith("http") and not self.href.endswith("#"):
            return (self.href,)
        own = self.context if self.kind in ("link", "button") else self.hints
        return self.page.partition("?")[0], self.kind, self.name, own

    @property
    def label(self) -> str:
        return ends(self.name, 120)


@dataclass
class View:
    url: str = ""
    title: str = ""
    heading: str = ""
    text: str = ""
    notices: list[str] = field(default_factory=list)
    controls: list[Control] = field(default_factory=list)
    addresses: list[str] = field(default_factory=list)  # of each frame
    busy: bool = False
    scrolls: list[int] = field(default_factory=list)
    scrollable: int | None = None  # the frame that has more below
    shows_secret: bool = False

    @classmethod
    def of(cls, url: str, frames: Sequence[dict[str, Any]]) -> "View":
        view = cls(url, frames[0]["title"] if frames else "")
        for number, frame in enumerate(frames):
            view.notices += frame["notices"]
            view.addresses.append(frame["url"])
            view.scrolls.append(frame["scroll"])
            view.busy |= frame["busy"]
            view.scrollable = number if frame["can_scroll"] else view.scrollable
            view.controls += (
                Control(**each, frame=number, index=index, page=frame["url"])
                for index, each in enumerate(frame["controls"])
            )
        # A frame that fills most of the window is the content, and the top page only its shell.
        large = [each for each in frames if each["area"] > 0.4 * frames[0]["area"]]
        view.heading = next((each["heading"] for each in reversed(large) if each["heading"]), "")
        view.text = " ".join(each["text"] for each in frames)
        return view

    @cached_property
    def fingerprint(self) -> int:
        states = ((each.name, each.value, each.checked) for each in self.controls)
        return hash((*self.addresses, self.text, *self.scrolls, *states))

    def form_of(self, control: Control) -> list[Control]:
        return [c for c in self.controls if (c.frame, c.form) == (control.frame, control.form)]

    def submitter(self, control: Control) -> Control | None:
        """The first button after a field, or failing that its form's first."""
        buttons = [each for each in self.form_of(control) if each.kind == "button"]
        buttons = [each for each in buttons if each.type == "submit"] or buttons
        later = (each for each in buttons if each.index > control.index)
        return next(later, buttons[0] if buttons and control.form else None)
