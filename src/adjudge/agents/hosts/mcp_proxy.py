"""The gate between an MCP client and one server.

Messages are relayed as they are, so resources, prompts, notifications, the server's own questions
and every protocol version pass without the proxy knowing them. Only `tools/call` is held.
"""

import json
import os
import secrets
from collections.abc import AsyncIterator, Sequence
from contextlib import suppress
from typing import Any, cast

from adjudge.agents.gate import Gate, Ruling
from adjudge.agents.hosts.calls import DECLINED, Aborted, Call, Held, mcp_name, refusal
from adjudge.errors import AdjudgeError, InvalidInput, Unavailable, needs

with needs("mcp"):
    import anyio
    from mcp import StdioServerParameters, stdio_client, types
    from mcp.client import Transport
    from mcp.client.streamable_http import streamable_http_client
    from mcp.server.stdio import stdio_server
    from mcp.shared import inbound
    from mcp.shared.message import ClientMessageMetadata, SessionMessage

Json = dict[str, Any]
OURS = "adjudge-"  # starts the ids of the proxy's own questions
ROUND = ("inputResponses", "requestState")  # what a client adds when it retries with answers


def run(gate: Gate, target: Sequence[str], name: str) -> None:
    """Serves on stdio until the client leaves. `target` is a command line, or one URL.

    Raises `Aborted` if a rule ends the run, and `Unavailable` if the server is lost.
    """
    anyio.run(relay, gate, stdio_server(stdin=cast(Any, _stdin())), connect(target), name)


def connect(target: Sequence[str]) -> Transport:
    if not target:
        raise InvalidInput("Give the MCP server's command line, or its URL.")
    if len(target) == 1 and target[0].startswith(("http://", "https://")):
        return streamable_http_client(target[0])
    # The client chose this environment for the server, tokens included.
    env = {key: value for key, value in os.environ.items() if not key.startswith("ADJUDGE_")}
    return stdio_client(StdioServerParameters(command=target[0], args=list(target[1:]), env=env))


async def relay(gate: Gate, client: Transport, server: Transport, name: str) -> None:
    """As `run`, between any two transports."""
    try:
        async with server as (from_server, to_server), client as (from_client, to_client):
            proxy = _Proxy(gate, name, to_client, to_server)
            async with to_client, proxy.tasks:  # stdio waits until its stream is closed
                proxy.tasks.start_soon(proxy.read_server, from_server)
                await proxy.read_client(from_client)
                proxy.tasks.cancel_scope.cancel()
            if proxy.error:
                await anyio.sleep(0.1)  # lets the transport write the last answer
                raise proxy.error
    except* (AdjudgeError, OSError) as group:
        error: BaseException = group
        while isinstance(error, BaseExceptionGroup):
            error = error.exceptions[0]
        if isinstance(error, OSError):
            raise Unavailable(f"The MCP server {name!r} cannot be reached: {error}") from error
        raise error from None


async def _stdin() -> AsyncIterator[str]:
    # The SDK's own reader cannot be cancelled, so an abort would wait for the client's next line.
    lines = os.fdopen(os.dup(0), encoding="utf-8", errors="replace")
    while line := await anyio.to_thread.run_sync(lines.readline, abandon_on_cancel=True):
        yield line


class _Proxy:
    def __init__(self, gate: Gate, name: str, to_client: Any, to_server: Any):
        self.gate, self.name, self.to_client, self.to_server = gate, name, to_client, to_server
        self.tasks = anyio.create_task_group()
        self.error: AdjudgeError | None = None
        self.capabilities: Json = {}  # the client's, and the version, from a handshake
        self.version: str | None = None
        self.header_maps: dict[str, dict[tuple[str, ...], str]] = {}
        self.sent: Held[str] = Held()  # methods, by request id
        self.held: dict[Any, anyio.CancelScope] = {}
        self.questions: Held[Any] = Held()
        self.running: Held[tuple[Call, Ruling]] = Held()  # approved, by request id
        self.continuing: Held[Ruling] = Held()  # approved, and the server wants more input

    def end(self, error: AdjudgeError) -> None:
        self.error = error
        self.tasks.cancel_scope.cancel()

    async def read_client(self, stream: Any) -> None:
        async for message in _messages(stream):
            method, id, params = message.get("method"), message.get("id"), _part(message, "params")
            if method == "tools/call":
                if id is not None:  # as a notification it could not be refused, so it is dropped
                    self.held[id] = anyio.CancelScope()
                    self.tasks.start_soon(self.call, message, self.held[id])
            elif method is None and str(id).startswith(OURS):
                if waiting := self.questions.take(f"reply:{id}"):
                    waiting.send_nowait(message.get("result"))
            else:
                if method == "initialize":
                    self.capabilities = _part(params, "capabilities")
                if method == "notifications/cancelled" and params.get("requestId") in [*self.held]:
                    self.held[params["requestId"]].cancel()
                await self.forward(message)

    async def read_server(self, stream: Any) -> None:
        async for message in _messages(stream):
            if "method" not in message:
                await self.note_reply(repr(message.get("id")), message)
            await _send(self.to_client, message)
        self.end(Unavailable(f"The MCP server {self.name!r} closed the connection."))

    async def note_reply(self, id: str, message: Json) -> None:
        method, result = self.sent.take(id), _part(message, "result")
        if method == "initialize":
            self.version = result.get("protocolVersion")
        for tool in result.get("tools", ()) if method == "tools/list" else ():
            self.header_maps[tool["name"]] = inbound.x_mcp_header_map(tool.get("inputSchema"))
        if (running := self.running.take(id)) and "result" in message:
            call, ruling = running
            if result.get("resultType") == "input_required":
                self.continuing.put(f"{call.key}:{result.get('requestState')}", ruling)
            else:
                await anyio.to_thread.run_sync(self.gate.approved, ruling)

    async def forward(self, message: Json) -> None:
        """Adds the headers that HTTP needs and stdio does not carry."""
        method, params = message.get("method"), _part(message, "params")
        stated = _part(params, "_meta").get(types.PROTOCOL_VERSION_META_KEY)
        version = stated or self.version
        headers = {inbound.MCP_PROTOCOL_VERSION_HEADER: version} if version else {}
        if method and "id" in message:
            self.sent.put(repr(message["id"]), method)
        if method and stated:
            headers[inbound.MCP_METHOD_HEADER] = method
            if isinstance(name := params.get(inbound.NAME_BEARING_METHODS.get(method, "")), str):
                headers[inbound.MCP_NAME_HEADER] = inbound.encode_header_value(name)
                wanted = self.header_maps.get(name, {}) if method == "tools/call" else {}
                headers |= inbound.mcp_param_headers(wanted, _part(params, "arguments"))
        await _send(self.to_server, message, ClientMessageMetadata(headers=headers))

    async def call(self, message: Json, scope: anyio.CancelScope) -> None:
        id, params = message["id"], _part(message, "params")
        with scope:
            result = await self.judge(id, params)
            await anyio.lowlevel.checkpoint()
            if result is None:
                await self.forward(message)
            else:
                await _send(self.to_client, {"jsonrpc": "2.0", "id": id, "result": result})
        self.held.pop(id, None)

    async def judge(self, id: Any, params: Json) -> Json | None:
        """The proxy's own answer to a call, or None if the server is to have it."""
        tool, args = params.get("name"), params.get("arguments")
        if not isinstance(tool, str) or not isinstance(args, dict | None):
            return _failure("Not run: a call needs a name, and an object as its arguments.")
        call = Call("", mcp_name(self.name, tool), args or {})
        state = f"{call.key}:{params.get('requestState')}"
        asked, approved = self.questions.take(state), self.continuing.take(state)
        ruling = await call.acheck(self.gate, asked[0] if asked else approved)
        if ruling.aborts:
            failure = {"jsonrpc": "2.0", "id": id, "result": _failure(refusal(ruling))}
            await _send(self.to_client, failure)
            self.end(Aborted(ruling))
        if ruling.outcome == "deny":
            return _failure(refusal(ruling))

        if asked:
            ruling, earlier = asked
            answer = _part(params, "inputResponses").get(OURS)
            for key in ROUND:
                params.pop(key, None)
            params.update(earlier)
        elif approved:
            ruling, answer = approved, {"action": "accept"}
        elif ruling.outcome == "allow":
            return None
        else:
            stated = _part(params, "_meta").get(types.CLIENT_CAPABILITIES_META_KEY)
            modes = (stated if isinstance(stated, dict) else self.capabilities).get("elicitation")
            if not isinstance(modes, dict) or (modes and "form" not in modes):
                return _failure(refusal(ruling))
            token, question = OURS + secrets.token_hex(16), _question(call, ruling)
            if stated is not None:  # newer clients answer by sending the call again
                earlier = {key: params[key] for key in ROUND if key in params}
                self.questions.put(f"{call.key}:{token}", (ruling, earlier))
                more = {"inputRequests": {OURS: question}, "requestState": token}
                return {"resultType": "input_required", **more}
            answer = await self.elicit(token, question)
        if not isinstance(answer, dict) or answer.get("action") != "accept":
            return _failure(DECLINED)
        self.running.put(repr(id), (call, ruling))
        return None

    async def elicit(self, id: str, question: Json) -> Any:
        reply, replies = anyio.create_memory_object_stream[Any](1)
        with reply, replies:
            self.questions.put(f"reply:{id}", reply)
            try:
                await _send(self.to_client, {"jsonrpc": "2.0", "id": id, **question})
                return await replies.receive()
            finally:
                self.questions.take(f"reply:{id}")


def _question(call: Call, ruling: Ruling) -> Json:
    text = f"Run {call.tool} with {json.dumps(call.input)}?\n\n{ruling.reason}"
    params = {"message": text, "requestedSchema": {"type": "object", "properties": {}}}
    return {"method": "elicitation/create", "params": params}


def _failure(text: str) -> Json:
    return {"resultType": "complete", "content": [{"type": "text", "text": text}], "isError": True}


def _part(whole: Json, key: str) -> Json:
    part = whole.get(key)
    return part if isinstance(part, dict) else {}


async def _messages(stream: Any) -> AsyncIterator[Json]:
    async for item in stream:
        if not isinstance(item, Exception):  # what cannot be parsed cannot be judged
            yield item.message.model_dump(by_alias=True, exclude_unset=True)


async def _send(stream: Any, message: Json, metadata: ClientMessageMetadata | None = None) -> None:
    parsed = types.jsonrpc_message_adapter.validate_python(message)
    with suppress(anyio.BrokenResourceError, anyio.ClosedResourceError):  # its reader ends the run
        await stream.send(SessionMessage(parsed, metadata))
