"""The process that hooks send their model calls to. It starts itself, and exits when idle."""

import json
import os
import socketserver
import time
from contextlib import closing, suppress
from pathlib import Path

from filelock import FileLock, Timeout

from adjudge.embedded import Embedded, gating
from adjudge.errors import AdjudgeError
from adjudge.gate.spool import private
from adjudge.project import Project, find_file

IDLE_SECONDS = 600
KEPT_SECONDS = 30 * 86_400  # of a conversation's constraints, which its record can rebuild


def serve(folder: Path, idle_seconds: float = IDLE_SECONDS) -> None:
    home = Path(private(str(folder)))
    with suppress(Timeout), FileLock(home / "worker.lock", timeout=0):
        os.chdir(home)
        for file in (
            each for kind in ("session", "asked", "policy") for each in home.glob(f"{kind}-*")
        ):
            if file.stat().st_mtime < time.time() - KEPT_SECONDS:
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

    def run(self, idle_seconds: float) -> None:
        settings = self._settings()
        with self, self.service.upkeep():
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
            answer = gating.judge(self.server.service, record, unclear=record.pop("unclear"))
            self.wfile.write(json.dumps(answer).encode() + b"\n")
