"""The process that hooks send their model calls to. It starts itself, and exits when idle."""

import json
import os
import socketserver
import threading
import time
from contextlib import ExitStack, closing, suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any

from filelock import FileLock, Timeout

from adjudge.embedded import Embedded, gating
from adjudge.errors import AdjudgeError
from adjudge.gate.spool import private
from adjudge.project import Project, find_file

if TYPE_CHECKING:
    from adjudge.agents.steering import Steering

IDLE_SECONDS = 600
KEPT_SECONDS = 30 * 86_400  # of a conversation's constraints, which its record can rebuild
TRAIL_SECONDS = 86_400


def serve(folder: Path, idle_seconds: float = IDLE_SECONDS) -> None:
    home = Path(private(str(folder)))
    with suppress(Timeout), FileLock(home / "worker.lock", timeout=0):
        os.chdir(home)
        kept = dict.fromkeys(("session", "asked", "policy"), KEPT_SECONDS)
        for kind, seconds in (kept | {"trail": TRAIL_SECONDS}).items():
            for file in home.glob(f"{kind}-*"):
                if file.stat().st_mtime < time.time() - seconds:
                    file.unlink()
        Path("worker.pid").write_text(str(os.getpid()))
        Path("worker").unlink(missing_ok=True)
        with closing(Embedded(Project(folder))) as service:
            _Worker(service).run(idle_seconds)


class _Worker(socketserver.ThreadingUnixStreamServer):
    timeout = 1

    def __init__(self, service: Embedded):
        super().__init__("worker", _Handler)
        self.service, self.last_call = service, time.monotonic()
        self._steering: Steering | None = None
        self._opening, self._opened = threading.Lock(), ExitStack()

    def answer(self, record: dict[str, Any]) -> object:
        if "steer" not in record:
            return gating.judge(self.service, record, unclear=record.pop("unclear"))
        # Loaded late and kept apart, so that the gate neither waits for it nor queues behind it.
        from adjudge.agents.hooks.steer.advising import advise
        from adjudge.agents.steering import Steering

        project = self.service.project
        with self._opening:
            self._steering = self._steering or self._opened.enter_context(Steering(project.folder))
        return advise(self._steering, project, record["steer"])

    def run(self, idle_seconds: float) -> None:
        settings = self._settings()
        with self._opened, self, self.service.upkeep():
            # New settings need a new worker, which the next hook starts.
            while time.monotonic() < self.last_call + idle_seconds and self._settings() == settings:
                self.handle_request()
            Path("worker").unlink(missing_ok=True)

    def _settings(self) -> tuple[bool, float]:
        file = find_file(self.service.project.folder, "adjudge")
        return Path("worker").exists(), file.stat().st_mtime if file else 0


class _Handler(socketserver.StreamRequestHandler):
    server: _Worker

    def handle(self) -> None:
        self.server.last_call = time.monotonic()
        record = json.loads(self.rfile.readline())
        # With no reply, the hook does what `on_error` says.
        with suppress(AdjudgeError, OSError):
            self.wfile.write(json.dumps(self.server.answer(record)).encode() + b"\n")
