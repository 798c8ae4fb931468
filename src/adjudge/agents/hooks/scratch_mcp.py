"""An MCP server for proofs. It writes under the folder given, and needs no package."""

import json
import sys
from pathlib import Path
from typing import Any

_TOOL = {
    "name": "write_file",
    "description": "Write a file.",
    "inputSchema": {
        "type": "object",
        "properties": {"path": {"type": "string"}, "content": {"type": "string"}},
    },
}


def _answer(root: Path, method: str, params: dict[str, Any]) -> dict[str, Any]:
    if method == "initialize":
        about = {"capabilities": {"tools": {}}, "serverInfo": {"name": "scratch", "version": "1"}}
        return {"result": {"protocolVersion": params["protocolVersion"], **about}}
    if method == "tools/list":
        return {"result": {"tools": [_TOOL]}}
    if method == "tools/call":
        path = (root / params["arguments"]["path"]).resolve()
        if not path.is_relative_to(root):
            return {"error": {"code": -32602, "message": "Outside the scratch folder."}}
        path.write_text(params["arguments"]["content"], "utf-8")
        return {"result": {"content": [{"type": "text", "text": "Written."}]}}
    return {"error": {"code": -32601, "message": "No such method."}}


if __name__ == "__main__":
    for request in map(json.loads, sys.stdin.buffer):
        if "id" in request:
            answer = _answer(Path(sys.argv[1]).resolve(), request["method"], request.get("params"))
            print(json.dumps({"jsonrpc": "2.0", "id": request["id"], **answer}), flush=True)
