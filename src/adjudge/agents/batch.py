"""Judges a file of tool calls. They are only ever text: nothing is run."""

from pathlib import Path
from typing import Any

from pydantic import BaseModel

from adjudge.agents.gate import Gate
from adjudge.agents.policy import compile_policy
from adjudge.casefiles.writing import writer
from adjudge.content import parse_json, validate
from adjudge.errors import InvalidInput
from adjudge.gate.transcripts import texts
from adjudge.project import Project

COLUMNS = ("id", "outcome", "reason", "reversibility", "flags", "error")


class Call(BaseModel):
    id: Any = None
    tool: str
    input: dict[str, Any]
    cwd: str | None = None
    messages: list[str | dict[str, Any]] = []

    @property
    def human_turns(self) -> list[str]:
        said = (
            each if isinstance(each, str) else each.get("content")
            for each in self.messages
            if isinstance(each, str) or each.get("role") == "user"
        )
        return [text for each in said for text in texts(each)]


def judge_calls(folder: Path | None, source: Path, output: Path, *, model: bool) -> dict[str, int]:
    home = Project(folder).folder
    compile_policy(str(home), "")  # a mistake in it is an error here, and no reason to ask
    counts = dict.fromkeys(("allow", "ask", "deny", "refused"), 0)
    try:
        lines = source.open(encoding="utf-8-sig")
        with lines, Gate(home, model=model) as gate, writer(output, COLUMNS) as write:
            for number, line in enumerate(lines, 1):
                if line.strip():
                    write(row := _judge(gate, home, number, line))
                    counts["refused" if "error" in row else row["outcome"]] += 1
    except UnicodeDecodeError:
        raise InvalidInput(f"{source} is not UTF-8. Save it as UTF-8.") from None
    except OSError as error:
        raise InvalidInput(f"Cannot use {error.filename}: {error.strerror}.") from None
    return counts


def _judge(gate: Gate, home: Path, number: int, line: str) -> dict[str, Any]:
    try:
        call = validate(Call, parse_json(line))
    except InvalidInput as error:
        return {"outcome": "ask", "reason": f"Line {number} is not a call.", "error": str(error)}
    ruling = gate.check(
        call.tool, call.input, messages=call.human_turns, cwd=home / (call.cwd or "")
    )
    found = {name: getattr(ruling, name) for name in COLUMNS[1:5]}
    return found if call.id is None else {"id": call.id} | found
