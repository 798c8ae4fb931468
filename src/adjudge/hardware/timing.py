"""Times a configured model on this machine. Nothing is recorded but what it costs."""

import errno
import multiprocessing
import os
import sys
import time
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from contextlib import closing, contextmanager
from itertools import count
from pathlib import Path
from statistics import median, quantiles
from typing import Any

from pydantic import BaseModel

from adjudge.content import is_loopback, suggest
from adjudge.embedded.workspace import Workspace
from adjudge.errors import AdjudgeError, InvalidInput, ModelError
from adjudge.models.base import Query, Reply
from adjudge.models.settings import LEARNED
from adjudge.project import Project
from adjudge.questions import Choice

WARM_CASES, AT_ONCE = 20, 8
TEAM = Choice(
    instructions="Which team should handle this message?",
    criteria={"billing": "Payments", "technical": "Bugs", "shipping": "Deliveries"},
)
# Model-labelled: one message for each team, in the order above.
MESSAGES = {
    "English": "I was charged twice.|The app crashes when I open it.|My parcel never arrived.",
    "Spanish": "Me han cobrado dos veces.|La aplicación se cierra sola.|Mi paquete nunca llegó.",
    "German": "Mir wurde doppelt abgebucht.|Die App stürzt beim Start ab.|Mein Paket kam nie an.",
    "French": "J'ai été débité deux fois.|L'appli plante au démarrage.|Mon colis n'est pas arrivé.",
    "Turkish": "Benden iki kez ücret alındı.|Uygulama açılırken çöküyor.|Kargom hiç gelmedi.",  # noqa: RUF001
    "Chinese": "我被扣了两次款。|应用一打开就崩溃。|我的包裹一直没到。",
    "Japanese": "二重に請求されました。|アプリを開くと落ちます。|荷物が届きません。",
    "Arabic": "تم خصم المبلغ مرتين.|التطبيق يتعطل عند فتحه.|لم يصل طردي أبدا.",
}


class InLanguage(BaseModel):
    right: int
    asked: int
    ms: float


class Timing(BaseModel):
    model: str
    version: str
    cold_ms: float
    warm_ms: float
    warm_p95_ms: float
    at_once: int
    loaded_ms: float
    per_second: float
    failures: int
    cost: float
    languages: dict[str, InLanguage]
    works_offline: bool
    offline: str


class _Asker:
    def __init__(self, space: Workspace, name: str):
        self._model = space.models.ladder([name], None)[name]
        self._upstream = space.models.upstreams.get(name)
        self._numbers = count(1)
        self.replies: list[Reply] = []

    def __call__(self, text: str | None = None) -> tuple[float, Reply]:
        """Each default text is new, so that no cache has seen it."""
        text = text or f"Order {next(self._numbers)}: I was charged twice for it."
        state = self._upstream.settings.sendable(text) if self._upstream else text
        started = time.perf_counter()
        (reply,) = self._model.answer([Query(state, {"team": TEAM})])
        if isinstance(reply, InvalidInput):
            raise reply
        self.replies.append(reply)
        return (time.perf_counter() - started) * 1000, reply


@contextmanager
def _asker(folder: Path, name: str) -> Iterator[_Asker]:
    project = Project(folder)
    known = [each for each in project.settings.lineup.names if each != LEARNED]
    if name not in known:
        raise InvalidInput(
            f"--measure takes a model's name in adjudge.yaml. {suggest(name, known)}"
        )
    with closing(Workspace(project)) as space:
        yield _Asker(space, name)


def measure(folder: Path, name: str) -> Timing:
    with _asker(folder, name) as ask:
        cold, first = ask()
        if first.error:
            raise first.cause or ModelError(first.error)
        warm = [ask()[0] for _ in range(WARM_CASES)]
        started = time.perf_counter()
        with ThreadPoolExecutor(AT_ONCE) as pool:
            loaded = [ms for ms, _ in pool.map(ask, [None] * 4 * AT_ONCE)]
        seconds = time.perf_counter() - started
        languages = {language: _in_language(ask, each) for language, each in MESSAGES.items()}
    # In a process of its own, which starts with nothing loaded and never gets its network back.
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as apart:
        works_offline, offline = apart.submit(_offline, folder, name).result()
    return Timing(
        model=name,
        version=first.version,
        cold_ms=cold,
        warm_ms=median(warm),
        warm_p95_ms=quantiles(warm, n=20, method="inclusive")[-1],
        at_once=AT_ONCE,
        loaded_ms=median(loaded),
        per_second=len(loaded) / seconds,
        failures=sum(bool(each.error) for each in ask.replies),
        cost=sum(each.cost for each in ask.replies),
        languages=languages,
        works_offline=works_offline,
        offline=offline,
    )


def _in_language(ask: _Asker, messages: str) -> InLanguage:
    found = [ask(text) for text in messages.split("|")]
    tops = [reply.answers["team"].top if reply.answers else None for _, reply in found]
    right = sum(top == team for top, team in zip(tops, TEAM.outcomes, strict=True))
    return InLanguage(right=right, asked=len(found), ms=median(ms for ms, _ in found))


def _offline(folder: Path, name: str) -> tuple[bool, str]:
    def cut_network(event: str, arguments: tuple[Any, ...]) -> None:
        if event in ("socket.connect", "socket.getaddrinfo"):
            address = arguments[1] if event == "socket.connect" else arguments
            if isinstance(address, tuple) and not is_loopback(address[0]):
                raise OSError(errno.ENETUNREACH, "Network is unreachable")

    sys.addaudithook(cut_network)
    os.environ["no_proxy"] = "*"  # one on this machine would still get out
    with _asker(folder, name) as ask:
        try:
            ms, reply = ask()
        except AdjudgeError as error:
            return False, f"It does not start: {error}"
    if reply.error:
        return False, (
            f"After {ms / 1000:.1f} s it fails: {reply.error}. Each case then goes to the next "
            "model of its ladder, or to a person."
        )
    if reply.is_upstream:
        return True, "It answers, from this machine. Whether that server calls out was not tested."
    return True, "It starts and answers."
