"""Reads a YAML file into a typed record, and reports each mistake with its file and line."""

import re
from collections.abc import Iterator
from io import StringIO
from pathlib import Path
from typing import Any, get_args

from pydantic import BaseModel
from ruamel.yaml import YAML
from ruamel.yaml.error import MarkedYAMLError, YAMLError
from ruamel.yaml.nodes import MappingNode, Node, SequenceNode

from adjudge.content import MAX_NESTING, Record, suggest, validate
from adjudge.errors import ConfigError, InvalidInput

MAX_FILE_BYTES = 2**20
MAX_NODES = 100_000

Location = tuple[str | int, ...]


def load(path: Path, kind: type[Record], **context: Any) -> Record:
    reader = _Reader(path)
    document = reader.read()
    try:
        return validate(kind, document, extra="forbid", context=context)
    except InvalidInput as error:
        lines = (reader.describe(problem, kind) for problem in error.problems)
        raise ConfigError("\n".join(lines)) from None


def dump(document: dict[str, Any]) -> str:
    yaml = YAML(pure=True)
    yaml.width = 100
    text = StringIO()
    yaml.dump(document, text)
    return text.getvalue()


class _Reader:
    """Keeps every scalar as the text that was typed; the record's field types convert it.

    So `no`, `true`, `1.10` and `007` stay themselves as option names.
    """

    def __init__(self, path: Path):
        self._path = path
        self._lines: dict[Location, int] = {}
        self._nodes = 0

    def read(self) -> Any:
        try:
            if self._path.stat().st_size > MAX_FILE_BYTES:
                raise self._error(1, "the file is larger than 1 MiB")
            # Given bytes, the parser honours a UTF-8 or UTF-16 byte-order mark.
            root = YAML(typ="safe", pure=True).compose(self._path.read_bytes())
        except MarkedYAMLError as error:
            mark = error.problem_mark or error.context_mark
            hint = " (indent with spaces, not tabs)" if r"\t" in str(error.problem) else ""
            if pasted := self._first_odd_space():
                hint += f" (line {pasted} has a no-break space: type an ordinary one)"
            raise self._error(mark.line + 1, f"invalid YAML: {error.problem}{hint}") from None
        except RecursionError:
            raise self._error(1, f"nested more than {MAX_NESTING} levels deep") from None
        except YAMLError as error:
            cause = str(error).partition("\n")[0]
            raise ConfigError(f"{self._path}: {cause}. Save the file as UTF-8.") from None
        except (AssertionError, ValueError) as error:  # a wrong %YAML version or escape
            raise ConfigError(f"{self._path}: invalid YAML: {error}") from None
        except OSError as error:
            raise ConfigError(f"{self._path}: {error.strerror}") from None
        return {} if root is None else self._convert(root, ())

    def _first_odd_space(self) -> int | None:
        """Copied from a web page, it looks like the space that YAML needs, and is not."""
        lines = enumerate(self._path.read_text("utf-8-sig", "replace").splitlines(), 1)
        return next((n for n, line in lines if re.search(r"(^ *|[:-])\xa0", line)), None)

    def _convert(self, node: Node, where: Location) -> Any:
        line = self._lines.setdefault(where, node.start_mark.line + 1)
        self._nodes += 1
        if self._nodes > MAX_NODES:
            raise self._error(line, f"more than {MAX_NODES:,} values once aliases are expanded")
        if len(where) > MAX_NESTING:
            raise self._error(line, f"nested more than {MAX_NESTING} levels deep")
        if not str(node.tag).startswith("tag:yaml.org,2002:") or "python" in str(node.tag):
            raise self._error(line, f"{node.tag} reads as a YAML tag: put the text in quotes")
        if isinstance(node, SequenceNode):
            return [self._convert(each, (*where, i)) for i, each in enumerate(node.value)]
        if isinstance(node, MappingNode):
            return self._mapping(node, where)
        return None if str(node.tag).endswith(":null") else node.value

    def _mapping(self, node: MappingNode, where: Location) -> dict[str, Any]:
        own: dict[str, Any] = {}
        merged: dict[str, Any] = {}
        for key, value in node.value:
            line = key.start_mark.line + 1
            if not isinstance(key.value, str):
                raise self._error(line, "a key must be plain text")
            if not key.style and re.search(r"^\xa0|\xa0$|:\xa0", key.value):
                raise self._error(line, f"{key.value!r} has a no-break space: type an ordinary one")
            # In {billing: Cards, refunds and fees}, the comma would quietly add an option.
            has_no_colon = node.flow_style and value.start_mark.index == key.end_mark.index
            if has_no_colon and not key.style and " " in key.value and any(own.values()):
                cause = "quote text that holds a comma, or add a colon"
                raise self._error(line, f"{key.value!r} reads as a key of its own: {cause}")
            if str(key.tag).endswith(":merge") and isinstance(value, MappingNode):
                merged |= self._convert(value, (*where, "<<"))
            elif key.value in own:
                raise self._error(line, f"the key {key.value!r} appears twice")
            else:
                self._lines[*where, key.value] = line
                own[key.value] = self._convert(value, (*where, key.value))
        return merged | own

    def describe(self, problem: dict[str, Any], kind: type[BaseModel]) -> str:
        where: Location = ()
        for part in problem["loc"]:  # which also names union members that the file does not have
            if (*where, part) in self._lines:
                where = (*where, part)
        last = str(problem["loc"][-1]) if problem["loc"] else ""
        message = f"{'.'.join(map(str, where))}: {problem['msg']}".lstrip(": ")
        if problem["type"] == "extra_forbidden":
            hint = suggest(last, set(_keys(kind)) - {last})
            message = f"unknown key {last!r}. {hint if hint.startswith('Did') else ''}".strip()
        elif problem["type"] == "missing":
            message = f"{'.'.join(map(str, (*where, last)))} is required"
        return str(self._error(self._lines.get(where, 1), message))

    def _error(self, line: int, message: str) -> ConfigError:
        return ConfigError(f"{self._path}:{line}: {message}")


def _keys(kind: Any) -> Iterator[str]:
    if isinstance(kind, type) and issubclass(kind, BaseModel):
        for name, field in kind.model_fields.items():
            yield name
            yield from _keys(field.annotation)
    for argument in get_args(kind):
        yield from _keys(argument)
