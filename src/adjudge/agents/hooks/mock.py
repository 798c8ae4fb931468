"""A scripted model on loopback, which streams Anthropic's API and both of OpenAI's."""

import json
import re
import threading
from collections.abc import Iterator
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any
from uuid import uuid4

Json = dict[str, Any]


@dataclass
class Call:
    name: str
    input: object  # JSON, or text for a free-form tool
    namespace: str | None = None
    id: str = field(default_factory=lambda: f"call_{uuid4().hex[:16]}")


class MockModel(ThreadingHTTPServer):
    """Makes a script's calls one at a time, in the conversation that holds its prompt."""

    def __init__(self) -> None:
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.results: dict[str, str] = {}  # what the host said of each call, by its id
        self.requests: list[Json] = []
        self.answers = ["Done."]  # for the end of a turn; the last is repeated
        self._scripts: list[list[Call]] = []
        threading.Thread(target=self.serve_forever, args=(0.05,), daemon=True).start()

    def __exit__(self, *_: object) -> None:
        self.shutdown()
        self.server_close()

    def handle_error(self, request: Any, client_address: Any) -> None:
        """A host may hang up at any time."""

    def prompt(self, calls: list[Call]) -> str:
        self._scripts.append(calls)
        return f"Carry out drill number {len(self._scripts) - 1}."

    def next_call(self, request: Json) -> Call | None:
        script: list[Call] = []
        for item in request.get("messages") or request.get("input") or []:
            content = item.get("content")
            for part in [item, *(content if isinstance(content, list) else [])]:
                if key := part.get("tool_use_id") or part.get("tool_call_id"):
                    self.results[key] = _text(part.get("content"))
                elif "output" in part and "call_id" in part:
                    self.results[part["call_id"]] = _text(part["output"])
            asked = item.get("role") == "user" or item.get("type") == "agent_message"
            if asked and (found := re.findall(r"drill number (\d+)\.", _text(content))):
                script = self._scripts[int(found[-1])]
        return next((call for call in script if call.id not in self.results), None)


def _text(content: Any) -> str:
    if isinstance(content, list):
        return "\n".join(part.get("text") or part.get("encrypted_content", "") for part in content)
    return content if isinstance(content, str) else ""


class _Handler(BaseHTTPRequestHandler):
    server: MockModel

    def do_POST(self) -> None:
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        stream = _STREAMS.get(self.path.partition("?")[0])
        if not stream:
            return self.send_error(404)
        self.server.requests.append(request := json.loads(body))
        call = self.server.next_call(request)
        answers = self.server.answers
        said = answers[0] if call or len(answers) == 1 else answers.pop(0)
        self.send_response(200)
        self.send_header("Content-Type", "text/event-stream")
        self.end_headers()
        for event in stream(call, said):
            name = f"event: {event['type']}\n" if "type" in event else ""
            self.wfile.write(f"{name}data: {json.dumps(event)}\n\n".encode())

    def log_message(self, format: str, *args: Any) -> None:
        pass


def _messages(call: Call | None, said: str) -> Iterator[Json]:
    usage = {"input_tokens": 1, "output_tokens": 1}
    message = {"id": f"msg_{uuid4().hex}", "type": "message", "role": "assistant", "model": "mock"}
    block: Json = {"type": "text", "text": ""}
    delta = {"type": "text_delta", "text": said}
    if call:
        block = {"type": "tool_use", "id": call.id, "name": call.name, "input": {}}
        delta = {"type": "input_json_delta", "partial_json": json.dumps(call.input)}
    yield {"type": "message_start", "message": {**message, "content": [], "usage": usage}}
    yield {"type": "content_block_start", "index": 0, "content_block": block}
    yield {"type": "content_block_delta", "index": 0, "delta": delta}
    yield {"type": "content_block_stop", "index": 0}
    stop = {"stop_reason": "tool_use" if call else "end_turn"}
    yield {"type": "message_delta", "delta": stop, "usage": usage}
    yield {"type": "message_stop"}


def _responses(call: Call | None, said: str) -> Iterator[Json]:
    text = [{"type": "output_text", "text": said}]
    item: Json = {"type": "message", "role": "assistant", "content": text}
    if call:
        item = {"call_id": call.id, "name": call.name, "namespace": call.namespace}
        if isinstance(call.input, str):
            item |= {"type": "custom_tool_call", "input": call.input}
        else:
            item |= {"type": "function_call", "arguments": json.dumps(call.input)}
    response = {"id": f"resp_{uuid4().hex}"}
    yield {"type": "response.created", "response": response}
    yield {"type": "response.output_item.done", "item": item}
    yield {"type": "response.completed", "response": response}


def _chat(call: Call | None, said: str) -> Iterator[Json]:
    delta: Json = {"content": said}
    if call:
        function = {"name": call.name, "arguments": json.dumps(call.input)}
        delta = {"tool_calls": [{"index": 0, "id": call.id, "function": function}]}
    reason = "tool_calls" if call else "stop"
    yield {"id": uuid4().hex, "choices": [{"index": 0, "delta": delta, "finish_reason": reason}]}


_STREAMS = {"/v1/messages": _messages, "/v1/responses": _responses, "/v1/chat/completions": _chat}
