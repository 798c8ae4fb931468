"""Reads unified diffs as people save them. A damaged file spoils only itself."""

import json
import re
from dataclasses import dataclass, field
from typing import Literal

from adjudge.errors import InvalidInput

Status = Literal["modified", "added", "deleted", "renamed", "copied"]

_HUNK = re.compile(r"@@ -(\d{1,12})(?:,(\d{1,12}))? \+(\d{1,12})(?:,(\d{1,12}))? @@ ?(.*)")
_QUOTED = re.compile(r'"((?:[^"\\]|\\.)*+)"')
_PREFIX = re.compile(r"^[abciow]/")  # the last four are git's mnemonic prefixes
_COLOUR = re.compile(r"\x1b\[[\d;]{0,20}m")
_BINARY = re.compile(r"(?:Binary files|Files) .{1,4096}? and (.+) differ")
_NOWHERE = "/dev/null"


@dataclass(slots=True)
class Line:
    sign: str  # "+", "-" or " "
    number: int  # in the new file; for a removed line, the line that now stands there
    text: str
    code: str = ""  # without comments
    bare: str = ""  # without the contents of strings, too
    shown: str = ""  # without credentials
    moved: bool = False


@dataclass
class Hunk:
    heading: str
    lines: list[Line] = field(default_factory=list)


@dataclass
class FileDiff:
    path: str
    old_path: str = ""
    status: Status = "modified"
    binary: bool = False
    old_mode: str = ""
    mode: str = ""
    hunks: list[Hunk] = field(default_factory=list)
    damage: str = ""

    def lines(self, signs: str = "+- ") -> list[Line]:
        return [line for hunk in self.hunks for line in hunk.lines if line.sign in signs]

    def fresh(self, sign: str) -> list[Line]:
        """Added or removed code that did not merely move."""
        return [line for line in self.lines(sign) if line.code and not line.moved]


def decode(data: bytes) -> str:
    return data.decode(json.detect_encoding(data), "replace")  # PowerShell writes UTF-16


def parse(diff: str | bytes) -> list[FileDiff]:
    data = diff if isinstance(diff, bytes) else diff.encode(errors="replace")
    text = decode(data)
    if text.startswith("\x1b["):
        text = _COLOUR.sub("", text)
    # Not splitlines(): a form feed or U+2028 is part of its line.
    rows = [row.rstrip("\r") for row in text.removesuffix("\n").split("\n")]
    files: list[FileDiff] = []
    in_header, at = False, 0
    while at < len(rows):
        row, at = rows[at], at + 1
        if row.startswith(("diff --git ", "diff --cc ", "diff --combined ")):
            files.append(_from_git_line(row))
            in_header = True
        elif _starts_file(rows, at - 1):
            if not in_header:
                files.append(FileDiff(""))
            _name(files[-1], _path(row[4:]), _path(rows[at][4:]))
            in_header, at = False, at + 1
        elif row.startswith("@@") and files:
            in_header, at = False, _read_hunk(files[-1], row, rows, at)
        elif in_header:
            in_header = _read_header(files[-1], row)
        elif binary := _BINARY.fullmatch(row):
            files.append(FileDiff(_PREFIX.sub("", _path(binary[1])), binary=True))
        elif row.startswith("Only in ") and ": " in row and not text.startswith("From "):
            path = row.removeprefix("Only in ").replace(": ", "/", 1)
            files.append(FileDiff(path, damage="The diff omits its content: use diff -N."))
    if not files and text.strip():
        raise InvalidInput("This is not a unified diff. Make one with `git diff` or `diff -u`.")
    return files


def _starts_file(rows: list[str], at: int) -> bool:
    return [row[:4] for row in rows[at : at + 2]] == ["--- ", "+++ "]


def _path(text: str) -> str:
    if quoted := _QUOTED.match(text):
        try:
            raw = quoted[1].encode().decode("unicode_escape").encode("latin-1")
        except UnicodeError:
            return quoted[1]
        return raw.decode(errors="replace")
    return text.partition("\t")[0]


def _from_git_line(row: str) -> FileDiff:
    _, form, names = row.split(" ", 2)
    if form != "--git":
        return FileDiff(_path(names), damage="A merge's combined diff: compare with one parent.")
    # Unless it is renamed, which later lines say, a file's two names are equally long.
    old, new = _path(names[: len(names) // 2]), _path(names[len(names) // 2 + 1 :])
    return FileDiff(new if old == new else _PREFIX.sub("", new))


def _name(file: FileDiff, old: str, new: str) -> None:
    if old == _NOWHERE or new == _NOWHERE:
        file.status = "added" if old == _NOWHERE else "deleted"
    path = old if new == _NOWHERE else new
    if file.old_path or (file.path and file.path in (path, path.partition("/")[2])):
        return
    if old != new and old.partition("/")[2] == new.partition("/")[2] != "":
        file.path = new.partition("/")[2]  # as from `diff -ru before after`
        return
    file.path = (path if old == new else _PREFIX.sub("", path)).removeprefix("./")


def _read_header(file: FileDiff, row: str) -> bool:
    """Whether the header may go on."""
    words = row.split(" ", 2)
    if row.startswith(("rename from ", "copy from ")):
        file.old_path = _path(words[2])
        file.status = "renamed" if words[0] == "rename" else "copied"
    elif row.startswith(("rename to ", "copy to ")):
        file.path = _path(words[2])
    elif row.startswith(("new file mode ", "deleted file mode ")):
        file.status, file.mode = "added" if words[0] == "new" else "deleted", row[-6:]
    elif row.startswith("old mode "):
        file.old_mode = row[-6:]
    elif row.startswith("new mode ") or (words[0] == "index" and len(words) == 3):
        file.mode = row[-6:]
    elif row.startswith(("Binary files ", "GIT binary patch")):
        file.binary = True
        return False
    else:
        return words[0] in ("index", "similarity", "dissimilarity", "mode")
    return True


def _read_hunk(file: FileDiff, header: str, rows: list[str], at: int) -> int:
    """Returns where the hunk ends. Lines past its counts are read too, or they would be lost."""
    if not (found := _HUNK.match(header)):
        file.damage = file.damage or "A hunk's header cannot be read."
        return at
    old, new = int(found[2] or 1), int(found[4] or 1)
    number = int(found[3]) + (new == 0)
    hunk = Hunk(found[5])
    file.hunks.append(hunk)
    while at < len(rows):
        row, is_due = rows[at], old > 0 or new > 0
        sign = row[:1] or " "  # mailers strip the space from an empty line
        if sign not in "+- \\" or (not is_due and row in ("", "-- ", "--", "---")):
            break
        if _starts_file(rows, at) and (
            not is_due or (max(old, new) > 1 and "".join(rows[at + 2 : at + 3])[:2] == "@@")
        ):
            break
        at += 1
        if sign != "\\":
            hunk.lines.append(Line(sign, number, row[1:].removeprefix("\ufeff")))
            old, new = old - (sign != "+"), new - (sign != "-")
            number += sign != "-"
    # Equal shortfalls are trimmed context, which hides no change.
    if max(old, new) > 0 and (old != new or not hunk.lines):
        file.damage = f"The hunk at line {found[3]} is shorter than its header says."
    return at
