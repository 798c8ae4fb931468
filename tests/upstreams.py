"""Loopback servers that stand in for upstreams, and the real ones."""

import json
import math
import re
import socket
import subprocess
import threading
import time
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import httpx

DROP = object()


class _Server(ThreadingHTTPServer):
    request_queue_size = 512

    def handle_error(self, *_):
        pass


class Stub:
    """`reply(body)` gives a body, or (status, body, headers). `posts` holds what it was sent."""

    def __init__(self, reply, gets=None):
        self.reply, self.posts, self.headers = reply, [], []
        self.release = threading.Event()
        stub = self

        class Handler(BaseHTTPRequestHandler):
            protocol_version = "HTTP/1.1"
            wbufsize = -1

            def do_GET(self):
                self.send((gets or {}).get(self.path, (404, {}, {})))

            def do_POST(self):
                stub.raw = raw = self.rfile.read(int(self.headers["Content-Length"]))
                body = json.loads(raw)
                stub.path = self.path
                stub.posts.append(body)
                stub.headers.append(self.headers)
                self.send(stub.reply(body))

            def send(self, found):
                if found is DROP:
                    self.close_connection = True
                    return
                status, body, headers = found if isinstance(found, tuple) else (200, found, {})
                data = body if isinstance(body, bytes) else json.dumps(body).encode()
                self.send_response(status)
                for header in (headers | {"Content-Length": len(data)}).items():
                    self.send_header(*header)
                self.end_headers()
                self.wfile.write(data)

            def log_message(self, *_):
                pass

        self._server = _Server(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self._server.server_port}"
        threading.Thread(target=self._server.serve_forever, args=[0.01], daemon=True).start()

    def close(self):
        self.release.set()
        self._server.shutdown()
        self._server.server_close()


def jev(pick=lambda state, options: options[0], version="jev-1.14.0", sure=0.98):
    def answer(state, question):
        if question["type"] == "noul":
            return {"type": "noul", "noul": 0.02}
        if question["type"] == "box":
            edges = {"top": 0.1, "bottom": 0.5, "left": 0.2, "right": 0.6}
            return {"type": "box", "box": edges, "confidence": None}
        options = list(question["criteria"])
        if question["type"] == "score":
            options = [str(level) for level in range(len(options))]
        top, rest = pick(state, options), (1 - sure) / max(1, len(options) - 1)
        probabilities = {each: sure if each == top else rest for each in options}
        return {"type": question["type"], "choice": top, "probabilities": probabilities}

    return lambda body: {
        "model": version,
        "answers": {name: answer(body["state"], q) for name, q in body["questions"].items()},
        "usage": {"input_tokens": 1000, "output_tokens": 10},
    }


def listed(body):
    """The options in a chat prompt, by letter."""
    return dict(re.findall(r"^([A-U])\. (\w+)", body["messages"][-1]["content"], re.MULTILINE))


def completion(tokens=None, text="A", **message):
    top = [{"token": token, "logprob": math.log(p)} for token, p in (tokens or {}).items()]
    logprobs = {"content": [{"token": text, "top_logprobs": top}]} if tokens else None
    choice = {"message": {"content": text, **message}, "logprobs": logprobs}
    return {"model": "m", "choices": [choice], "usage": {"prompt_tokens": 50}}


def chat(worth, bias=lambda position: 1.0):
    """A model whose odds for an option are its `worth`, times a liking for its position."""

    def reply(body):
        odds = {
            letter: worth(option) * bias(position)
            for position, (letter, option) in enumerate(listed(body).items())
        }
        return completion({letter: each / sum(odds.values()) for letter, each in odds.items()})

    return reply


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


@contextmanager
def running(command, url, **options):
    quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    with subprocess.Popen(list(map(str, command)), **quiet, **options) as process:
        try:
            for _ in range(600):
                assert process.poll() is None, f"{command[0]} stopped"
                with suppress(httpx.TransportError):
                    if httpx.get(url).status_code != 503:
                        break
                time.sleep(0.05)
            yield
        finally:
            process.terminate()
