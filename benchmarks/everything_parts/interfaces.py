"""A channel for each interface, and the words that the feature tables are written in."""

import json
import os
import signal
import subprocess
import sys
import time
from collections.abc import Callable
from contextlib import ExitStack, closing, suppress
from http.client import HTTPConnection, HTTPException
from importlib.util import find_spec
from pathlib import Path
from typing import NamedTuple
from urllib.parse import urlencode, urlsplit

from common import ADJUDGE, server_process
from everything_parts import child
from everything_parts.projects import blank, workspace

ADMIN_KEY = "benchmark"
CHILD = [sys.executable, "-P", child.__file__]


class Failed(Exception):
    pass


class Way(NamedTuple):
    channel: type
    request: Callable  # (input, draw) gives what the channel's `call` takes
    check: Callable | None = None  # where the reply has another shape than the feature's


class Feature(NamedTuple):
    name: str
    sizes: tuple  # small, and large if it has one
    unit: str
    make: Callable  # (draw, size) gives a fresh input
    check: Callable  # (reply, size) says whether the call succeeded
    ways: list[Way]
    project: Callable = blank
    sizes_project: bool = False  # the size is the project's, and not the input's
    recorded: tuple | None = None  # the decision and model that each call must leave a verdict of
    warm_after: int = 1  # calls
    part: Callable | None = None  # (reply) gives the seconds of the one part that is of interest
    lacks: Callable = lambda: None  # what it needs, if that is missing


class Channel(ExitStack):
    """`call(request)` gives the seconds and the reply. Encoding and decoding are not timed."""

    stays_warm = True

    def __init__(self, folder):
        super().__init__()
        self.folder = folder
        self.log = self.enter_context((folder / "errors.log").open("a+"))

    @staticmethod
    def lacks():
        return None

    def start(self):
        started = time.perf_counter()
        self.open()
        return time.perf_counter() - started

    def failure(self, what):
        return Failed(f"{what}. {Path(self.log.name).read_text()[-1500:]}")

    def spawn(self, *words):
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": self.log}
        self.process = subprocess.Popen(words, cwd=workspace(self.folder), **pipes)
        self.enter_context(self.process)  # each ends when its input does

    def send(self, message=None, *, waits=True):
        line = b"" if message is None else json.dumps(message).encode() + b"\n"
        started = time.perf_counter()
        self.process.stdin.write(line)
        self.process.stdin.flush()
        if not (reply := self.process.stdout.readline() if waits else "null"):
            raise self.failure("The process ended")
        return time.perf_counter() - started, json.loads(reply)


class Python(Channel):
    name, opens = "Python", None

    def open(self, **options):
        self.spawn(*CHILD, self.opens, json.dumps(options or {"dir": str(self.folder)}))
        self.send()

    def call(self, request):
        _, (seconds, self.most, reply) = self.send(request)
        return seconds, reply

    def peak(self):
        return self.most


class Http(Channel):
    name = "HTTP"

    def open(self):
        try:
            self.url, self.server = self.enter_context(server_process(self.folder, stderr=self.log))
        except IndexError:
            raise self.failure("The server did not start") from None
        self.connection = self.enter_context(closing(HTTPConnection(urlsplit(self.url).netloc)))

    def call(self, request):
        method, path, body = request
        body = None if body is None else json.dumps(body).encode()
        headers = {"Authorization": f"Bearer {ADMIN_KEY}", "Content-Type": "application/json"}
        started = time.perf_counter()
        try:
            self.connection.request(method, path, body, headers)
            response = self.connection.getresponse()
            reply = response.read()
        except (OSError, HTTPException) as error:
            with suppress(subprocess.TimeoutExpired):
                self.server.wait(1)
            raise self.failure(f"{error!r}; the server's status: {self.server.poll()}") from None
        seconds = time.perf_counter() - started
        if response.status != 200:
            raise self.failure(f"Status {response.status}: {reply}")
        return seconds, json.loads(reply)

    def peak(self):
        return child.peak(self.server.pid)


class Client(Http, Python):
    """For what takes several requests: the Python client makes them, and its start counts too."""

    call = Python.call

    def open(self):
        Http.open(self)
        Python.open(self, url=self.url)


class Command(Channel):
    name, stays_warm, most = "CLI", False, 0

    def start(self):
        self.spawn(*CHILD)
        self.send()
        return 0

    def call(self, request):
        words, given, output, statuses = request
        streams = [self.folder / "stdin", self.folder / "stdout"]
        streams[0].write_text(given, "utf-8")
        streams[1].write_text("")
        _, (seconds, most, status) = self.send([words, [*map(str, streams), self.log.name]])
        self.most, said = max(self.most, most), streams[1].read_text("utf-8")
        if status not in statuses:
            raise self.failure(f"Exit status {status}: {said[:300]}")
        if output:
            lines = (workspace(self.folder) / output).read_bytes().splitlines()
            (workspace(self.folder) / output).unlink()
            return seconds, [*map(json.loads, lines)]
        with suppress(ValueError):
            return seconds, json.loads(said)
        return seconds, said

    def peak(self):
        return self.most


class Hook(Command):
    """Always a new process, but the first one compiles the policy or starts the worker."""

    name, stays_warm = "Hook", True

    def start(self):
        self.callback(self.stop_worker)
        return super().start()

    def worker(self):
        file = self.folder / ".adjudge" / "gate" / "worker.pid"
        return int(file.read_text()) if file.exists() else None

    def stop_worker(self):
        if pid := self.worker():
            with suppress(OSError):
                if str(self.folder) in Path(f"/proc/{pid}/cmdline").read_text():
                    os.kill(pid, signal.SIGKILL)

    def peak(self):
        return self.most + (child.peak(pid) if (pid := self.worker()) else 0)


class Mcp(Channel):
    name, asked = "MCP", 0

    @staticmethod
    def lacks():
        return None if find_spec("mcp") else "the mcp extra"

    def words(self):
        return "mcp", "--dir", self.folder

    def open(self):
        self.spawn(*ADJUDGE, *self.words())
        about = {"capabilities": {}, "clientInfo": {"name": "benchmark", "version": "1"}}
        self.ask("initialize", about | {"protocolVersion": "2025-06-18"})
        self.send({"jsonrpc": "2.0", "method": "notifications/initialized"}, waits=False)

    def ask(self, method, params):
        self.asked += 1
        return self.send({"jsonrpc": "2.0", "id": self.asked, "method": method, "params": params})

    def call(self, request):
        seconds, reply = self.ask("tools/call", request)
        if "result" not in reply or reply["result"].get("isError"):
            raise self.failure(reply)
        return seconds, reply["result"].get("structuredContent") or reply["result"]["content"]

    def peak(self):
        return child.peak(self.process.pid)


class Proxy(Mcp):
    """The gate, in front of a server whose one tool writes a file in the workspace."""

    def words(self):
        server = sys.executable, "-m", "adjudge.agents.hooks.scratch_mcp", workspace(self.folder)
        return "gate", "proxy", "--dir", self.folder, "--", *server


def _same(given):
    return given


def python(opens, method, arguments=_same, check=None, channel=Python):
    opened = type(channel.__name__, (channel,), {"opens": opens})
    return Way(opened, lambda given, _: (method, arguments(given)), check)


def client(opens, method, arguments=_same, check=None):
    return python(opens, method, arguments, check, Client)


def post(path, body=_same, check=None):
    """`path` can name the input's fields, in braces."""
    return Way(Http, lambda given, _: ("POST", path.format(**given), body(given)), check)


def get(path, check=None):
    return Way(Http, lambda given, _: ("GET", f"{path}?{urlencode(given)}", None), check)


def cli(line, check=None, *, stdin=lambda _: "", rows=None, output=None, statuses=(0,)):
    """Each word of `line` can name the input's fields. `rows(input)` is written to in.jsonl.

    The reply is what it prints, or the rows of the file `output`.
    """

    def request(given, draw):
        if rows:
            lines = "".join(json.dumps(each) + "\n" for each in rows(given))
            (workspace(draw.folder) / "in.jsonl").write_text(lines)
        words = [each.format(**given) for each in line.split()]
        place = [] if line.startswith("-") else ["--dir", str(draw.folder)]
        return [*ADJUDGE, *words, *place], stdin(given), output, statuses

    return Way(Command, request, check)


def hook(host, name, event, check, *, steers=False):
    """As a host runs it. `event(input, workspace)` gives the event's own fields."""

    def request(given, draw):
        root = workspace(draw.folder)
        sent = {"hook_event_name": name, "session_id": draw.token(), "cwd": str(root)}
        words = [sys.executable, "-I", "-m", "adjudge", "hook", host, "--dir", str(draw.folder)]
        return words + ["--steer"] * steers, json.dumps(sent | event(given, root)), None, (0,)

    return Way(Hook, request, check)


def mcp(tool, arguments=_same, check=None, channel=Mcp):
    return Way(channel, lambda given, _: {"name": tool, "arguments": arguments(given)}, check)
