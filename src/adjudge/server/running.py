"""Runs uvicorn, with a bound on a request's head and on the time that stopping takes."""

import logging
import os
import signal
import threading
import time
from types import FrameType

import uvicorn
from starlette.types import ASGIApp
from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol

from adjudge.server.health import Health

log = logging.getLogger("adjudge")

MAX_HEAD_BYTES = 64 * 1024


class Server(uvicorn.Server):
    def __init__(self, app: ASGIApp, health: Health, *, drain: int, grace: int):
        config = uvicorn.Config(
            app,
            http=_BoundedHead,
            log_config=None,
            access_log=False,
            proxy_headers=False,
            server_header=False,
            lifespan="off",
            ws="none",
            timeout_keep_alive=75,  # longer than clients keep theirs, so they close first
            timeout_lame_duck=drain,
        )
        super().__init__(config)
        self._health, self._drain = health, drain
        # Not uvicorn's own limit: a thread inside a model cannot be cancelled.
        self._deadline = threading.Timer(drain + grace, _give_up)
        self._deadline.daemon = True

    def handle_exit(self, sig: int, frame: FrameType | None) -> None:
        """Unlike uvicorn's, it does not raise the signal again, so the ledger gets closed."""
        if not self.should_exit:
            self.should_exit = True
            self._health.closes_at = time.monotonic() + self._drain
            self._deadline.start()
        elif sig == signal.SIGINT:
            _give_up()


def _give_up() -> None:
    log.error("Stopped with work unfinished. Every verdict that was returned is recorded.")
    os._exit(1)


class _BoundedHead(HttpToolsProtocol):
    """httptools would hold a request line or headers of any size."""

    _head: int | None = 0  # bytes so far; None during the body

    def data_received(self, data: bytes | memoryview) -> None:
        if self._head is not None:
            room = MAX_HEAD_BYTES - self._head
            self._head += min(room, len(data))
            super().data_received(data[:room])
            data = data[room:]
            if self._head == MAX_HEAD_BYTES and not self.transport.is_closing():
                self.send_400_response(f"The URL and headers are over {MAX_HEAD_BYTES:,} bytes.")
        if data and not self.transport.is_closing():
            super().data_received(data)

    def on_headers_complete(self) -> None:
        self._head = None
        super().on_headers_complete()

    def on_message_complete(self) -> None:
        self._head = 0
        super().on_message_complete()
