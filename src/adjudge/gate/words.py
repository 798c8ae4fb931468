"""Expands a shell word as far as can be done without running anything."""

import os
import re
from collections.abc import Callable

from tree_sitter import Node

from adjudge.gate.effects import UNRESOLVED

MOST_ALTERNATIVES = 64
_SUBSTITUTIONS = ("command_substitution", "process_substitution")


class Expander:
    """`variable` gives a name's value, and `substitute` the output of a nested command."""

    def __init__(self, variable: Callable[[str], str], substitute: Callable[[Node], str]):
        self._variable, self._substitute = variable, substitute

    def fields(self, node: Node) -> list[str]:
        """With braces expanded, and unquoted variables split."""
        parts = node.children if node.type == "concatenation" else [node]
        fields, has_braces = [""], False
        for part in parts:
            value = self.text(part, is_first=part is parts[0])
            has_braces |= part.type in ("word", "brace_expression") and "{" in value
            is_split = part.type in ("simple_expansion", "expansion", "command_substitution")
            first, *others = re.split("[ \t\n]+", value) if is_split else [value]
            fields[-1] += first
            fields += others
        if has_braces:
            fields = [each for field in fields for each in _braces(field)]
        return [each for each in fields if each or node.type in ("string", "raw_string")]

    def text(self, node: Node, *, is_first: bool = True) -> str:
        kind, source = node.type, source_of(node)
        if kind in _SUBSTITUTIONS:
            return self._substitute(node)
        if kind == "raw_string":
            return source[1:-1]
        if kind == "ansi_c_string":
            plain = source[2:-1].encode("latin-1", "backslashreplace")
            return plain.decode("unicode_escape", "replace").replace("\0", " ")
        if kind in ("string", "translated_string", "concatenation", "command_name", "heredoc_body"):
            return self._joined(node)
        if kind in ("simple_expansion", "expansion"):
            return self._expansion(node, source)
        if node.child_count and kind != "brace_expression":
            for child in node.named_children:
                self.text(child)
            return "1" if kind == "arithmetic_expansion" else UNRESOLVED
        return self._literal(source, is_first)

    def _joined(self, node: Node) -> str:
        """By position, as the grammar leaves some of a string's spaces out of its children."""
        is_quoted = node.type in ("string", "heredoc_body")
        raw, start, text = node.text or b"", node.start_byte, ""
        at = 0
        for child in node.children:
            if is_quoted and child.type in ("string_content", "heredoc_content", "$"):
                continue
            text += self._quoted(raw[at : child.start_byte - start])
            if child.type not in ('"', "$"):
                text += self.text(child, is_first=not text)
            at = child.end_byte - start
        return text + self._quoted(raw[at:])

    def _quoted(self, raw: bytes) -> str:
        text = raw.decode(errors="replace")
        if "\\" in text:
            self._check_unparsed(re.sub(r"\\.", "", text))
            return re.sub(r'\\([$`"\\])|\\\n', r"\1", text)
        self._check_unparsed(text)
        return text

    def _literal(self, source: str, is_first: bool) -> str:
        self._check_unparsed(re.sub(r"\\.", "", source) if "\\" in source else source)
        if is_first and source.startswith("~"):
            user, slash, rest = source.partition("/")
            folder = self._variable("HOME") if user == "~" else os.path.expanduser(user)
            source = (UNRESOLVED if folder.startswith("~") else folder) + slash + rest
        return re.sub(r"\\(.)", r"\1", source) if "\\" in source else source

    def _check_unparsed(self, text: str) -> None:
        if "`" in text or "$(" in text:
            raise Unparsed

    def _expansion(self, node: Node, source: str) -> str:
        name = source.strip().removeprefix("$").removeprefix("{").removesuffix("}")
        if name in ("?", "$", "!", "#"):
            return "1"
        if name.isidentifier():
            return self._variable(name)
        for child in node.named_children:
            self.text(child)
        # ${f%.txt} is still a file beside f.
        cut = re.fullmatch(r"(\w+)%%?(\.[\w*.]+)", name)
        return self._variable(cut[1]).removesuffix(cut[2]) if cut else UNRESOLVED


class Unparsed(Exception):
    """The shell would run something that the grammar did not see as a command."""


def source_of(node: Node) -> str:
    return (node.text or b"").decode(errors="replace")


def _braces(word: str) -> list[str]:
    done: list[str] = []
    waiting = [word]
    while waiting:
        if len(done) + len(waiting) > MOST_ALTERNATIVES:
            return [UNRESOLVED]
        word = waiting.pop()
        if found := re.search(r"\{([^{}]*,[^{}]*)\}|\{(\w)\.\.(\w)\}", word):
            ends = sorted(map(ord, found.group(2, 3))) if found[2] else None
            options = [*map(chr, range(ends[0], ends[1] + 1))] if ends else found[1].split(",")
            waiting += [
                word[: found.start()] + each + word[found.end() :] for each in reversed(options)
            ]
        else:
            done.append(word)
    return done
