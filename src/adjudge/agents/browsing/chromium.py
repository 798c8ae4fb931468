"""Drives one fresh Chromium: reading, waiting and acting."""

import json
import os
import shutil
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from importlib.resources import files
from typing import Any

from adjudge.agents.browsing.fence import Fence
from adjudge.agents.browsing.moves import Move
from adjudge.agents.browsing.page import View
from adjudge.agents.browsing.secrets import Secrets
from adjudge.errors import ConfigError, needs

with needs("browser"):
    from playwright import sync_api as playwright

BrowserError = playwright.Error

PROGRAMS = ("chromium", "chromium-browser", "google-chrome", "google-chrome-stable", "chrome")
QUIET = ("--disable-background-networking", "--disable-component-update", "--no-pings")
POLL_MS, ACTION_MS, LOAD_MS = 60, 3000, 30_000
RESTLESS_SECONDS, EMPTY_SECONDS = 3.0, 8.0  # the longest waits for a page

_READ, _TIMERS = (files(__package__).joinpath(n).read_text() for n in ("page.js", "timers.js"))


def find(setting: str | None) -> str:
    for name in [os.path.expanduser(setting)] if setting else PROGRAMS:  # noqa: PTH111
        if path := shutil.which(name):
            return path
    raise ConfigError(
        f"`browser: {setting}` in adjudge.yaml names no program."
        if setting
        else "There is no Chromium on PATH. Install it (apt-get install chromium), or give its"
        " path as `browser:` in adjudge.yaml."
    )


@contextmanager
def launched(program: str, fence: Fence, secrets: Secrets) -> Iterator["Tab"]:
    is_root = hasattr(os, "geteuid") and os.geteuid() == 0  # Chromium has no sandbox for root
    with playwright.sync_playwright() as driver:
        try:
            browser = driver.chromium.launch(
                executable_path=program, chromium_sandbox=not is_root, args=QUIET
            )
        except BrowserError as error:
            raise ConfigError(f"{program} did not start: {error.message[:600]}") from None
        try:
            _enforce(fence, browser)
            context = browser.new_context(accept_downloads=False, service_workers="block")
            yield Tab(context, secrets)
        finally:
            browser.close()


def _enforce(fence: Fence, browser: playwright.Browser) -> None:
    """On the whole browser, since Playwright's own routes do not see redirects."""
    session = browser.new_browser_cdp_session()

    def rule(event: dict[str, Any]) -> None:
        request, reply = event["request"], {"requestId": event["requestId"]}
        with suppress(BrowserError):  # its page has gone
            if fence.admits(request["url"], request["method"], event["resourceType"] == "Document"):
                session.send("Fetch.continueRequest", reply)
            else:  # this reason leaves the page as it was
                session.send("Fetch.failRequest", reply | {"errorReason": "Aborted"})

    session.on("Fetch.requestPaused", rule)
    session.send("Fetch.enable")


class Tab:
    def __init__(self, context: playwright.BrowserContext, secrets: Secrets):
        self._context, self._secrets = context, secrets
        self._frames: list[tuple[playwright.Frame, playwright.JSHandle]] = []
        self._loading: set[playwright.Request] = set()
        self._raw = View()  # with its secrets
        self.confirms: Callable[[str, View], bool] = lambda _message, _view: False
        context.set_default_timeout(ACTION_MS)
        context.add_init_script(_TIMERS)
        context.on("request", lambda request: self._loading.add(request))
        context.on("requestfinished", lambda request: self._loading.discard(request))
        context.on("requestfailed", lambda request: self._loading.discard(request))
        context.on("dialog", lambda dialog: self._answer(dialog))
        self._first = context.new_page()

    @property
    def _page(self) -> playwright.Page:
        """The newest pop-up that was let load, or the first page."""
        loaded = [each for each in self._context.pages if each.url.startswith("http")]
        return loaded[-1] if loaded else self._first

    def close_when(self, is_overdue: Callable[[], bool]) -> None:
        """A call into a frozen page never returns. Another page's ticks still reach us in it."""

        def tick(_: object) -> None:
            if is_overdue():
                with suppress(BrowserError):
                    self._context.close()

        assert self._context.browser
        clock = self._context.browser.new_page()
        clock.on("console", tick)
        clock.evaluate("setInterval(() => console.log(0), 500)")

    def open(self, url: str, seconds: float) -> None:
        self._page.goto(url, wait_until="commit", timeout=min(LOAD_MS, seconds * 1000))

    def look(self, deadline: float) -> View:
        """Waits until the page has stopped changing and has something to use."""
        started, last = time.monotonic(), None
        while True:
            view = None
            waited, is_late = time.monotonic() - started, time.monotonic() > deadline
            try:
                self._page.wait_for_timeout(POLL_MS)
                is_patient = waited < RESTLESS_SECONDS and not is_late
                is_coming = any(each.is_navigation_request() for each in self._loading)
                if is_late or not (is_coming or (is_patient and self._is_working())):
                    view = self._read()
            except BrowserError:  # it navigated while it was being read
                if is_late or waited > EMPTY_SECONDS:
                    raise
            if view:
                is_ready = not view.busy and bool(view.controls or (view.text and not is_patient))
                is_still = view.fingerprint == last or not is_patient
                if (is_ready and is_still) or is_late or waited > EMPTY_SECONDS:
                    self._loading.clear()  # what is left is a stream or a long poll
                    return view
            last = view.fingerprint if view else None

    def holds(self, check: str) -> bool:
        if check.startswith("url:"):
            return check.removeprefix("url:") in self._raw.url
        return " ".join(check.removeprefix("text:").split()) in self._raw.text

    def screenshot(self, view: View) -> bytes | None:
        """None of a page that shows a secret, just before or just after."""
        with suppress(BrowserError):
            if not view.shows_secret:
                picture = self._page.screenshot(type="jpeg", quality=60)
                return None if self._read(keep=False).shows_secret else picture
        return None

    def do(self, move: Move, view: View) -> None:
        if move.verb == "back":
            if self._page.go_back(wait_until="commit") is None and self._page is not self._first:
                self._page.close()
        elif move.verb == "scroll":
            self._frames[view.scrollable or 0][0].evaluate("scrollBy(0, innerHeight * 0.9)")
        elif control := move.control:
            handle = self._frames[control.frame][1]
            found = handle.evaluate_handle("(read, n) => read.elements[n]", control.index)
            if element := found.as_element():
                self._use(element, move, control.covered)

    def _use(self, element: playwright.ElementHandle, move: Move, is_covered: bool) -> None:
        if move.verb in ("type", "search"):
            element.fill(move.text.value if move.text else "")
        if move.verb in ("search", "enter"):
            element.press("Enter", no_wait_after=True)
        elif move.verb == "select":
            element.select_option(index=move.choice)
        elif move.verb == "click":
            try:
                element.click(trial=True, timeout=300 if is_covered else 1000)
            except playwright.TimeoutError:  # under a banner or its own label, but still live
                element.evaluate("control => control.click()")
            else:
                element.click(no_wait_after=True)

    def _answer(self, dialog: playwright.Dialog) -> None:
        is_question = dialog.type in ("confirm", "prompt")
        hide, page = self._secrets.hide, dialog.page or self._page  # it may not have been read yet
        is_agreed = not is_question or self.confirms(hide(dialog.message), View(hide(page.url)))
        with suppress(BrowserError):
            dialog.accept() if is_agreed else dialog.dismiss()

    def _shown_frames(self) -> list[playwright.Frame]:
        return [
            frame
            for frame in self._page.frames
            if frame.url and (not frame.parent_frame or frame.frame_element().is_visible())
        ]

    def _is_working(self) -> bool:
        frames = self._shown_frames()
        return bool(self._loading) or any(f.evaluate("window.adjudgeTimers") for f in frames)

    def _read(self, keep: bool = True) -> View:
        frames = [(frame, frame.evaluate_handle(_READ)) for frame in self._shown_frames()]
        data = [json.loads(h.evaluate("read => read.json")) | {"url": f.url} for f, h in frames]
        url, hide = self._page.url, self._secrets.hide
        raw, view = View.of(url, data), View.of(hide(url), self._secrets.hide_in(data))
        labels = (f"{c.name} {c.value} {c.hints}" for c in raw.controls)
        shown = " ".join([raw.text, *labels, *(each["filled"] for each in data)])
        view.shows_secret = hide(shown) != shown
        if keep:
            self._raw, self._frames = raw, frames
        return view
