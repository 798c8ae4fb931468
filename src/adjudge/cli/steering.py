"""`compact` and `restore`."""

import sys
from pathlib import Path
from typing import Annotated, Any

import typer

from adjudge.cli.output import Dir, read_bytes, say
from adjudge.errors import InvalidInput


def compact(
    file: Annotated[Path, typer.Argument(help="OpenAI or Anthropic messages, or - for stdin.")],
    budget: Annotated[int, typer.Option(metavar="TOKENS", min=1, help="What it must fit in.")],
    as_json: Annotated[
        bool, typer.Option("--json", help="Ignored: the output is always JSON.")
    ] = False,
    folder: Dir = None,
) -> None:
    """Fit a message list to a token budget, and print it.

    See docs/steering.md#compaction.
    """
    from adjudge.agents.steering import Steering

    document, messages = _read(file)
    with Steering(folder) as steering:
        result = steering.compact(messages, budget)
    _say_history(document, result.messages)
    say(
        f"{result.before:,} tokens to {result.after:,}, with {len(result.stubs)} stubs.", aside=True
    )


def restore(
    source: Annotated[str, typer.Argument(metavar="ID", help="A stub's id, or a message list.")],
    folder: Dir = None,
) -> None:
    """Print what compaction took out."""
    import re

    from adjudge.agents.steering import compaction
    from adjudge.agents.steering.stash import Stash
    from adjudge.project import Project

    stash = Stash(Project(folder))
    if not re.fullmatch(r"[0-9a-f]{12}", source):
        document, messages = _read(Path(source))
        return _say_history(document, compaction.restore(stash, messages))
    original = stash.fetch(source)
    return say(original) if isinstance(original, str) else _say_history([], original)


def _read(file: Path) -> tuple[Any, Any]:
    """A list, or a request body that holds one."""
    import json

    data = read_bytes(file)
    try:
        # This parser takes a byte-order mark, UTF-16, and the half of an emoji that a host left.
        document = json.loads(data)
    except (ValueError, RecursionError) as error:
        raise InvalidInput(f"{file} is not one JSON message list: {error}.") from None
    messages = document.get(_field(document)) if isinstance(document, dict) else document
    if not isinstance(messages, list):
        raise InvalidInput(f"{file} must hold a list of messages, or an object with `messages`.")
    return document, messages


def _field(body: dict[str, Any]) -> str:
    return "messages" if "messages" in body else "input"  # as the Responses API calls it


def _say_history(document: Any, messages: Any) -> None:
    import json

    whole = document | {_field(document): messages} if isinstance(document, dict) else messages
    text = json.dumps(whole, ensure_ascii=False)
    sys.stdout.buffer.write(text.encode(errors="backslashreplace") + b"\n")
