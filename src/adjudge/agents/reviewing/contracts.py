"""What others rely on: signatures, exported names, fields on the wire, and dependencies."""

import re
from collections.abc import Iterator
from itertools import islice

from adjudge.agents.reviewing.diffs import FileDiff, Line
from adjudge.agents.reviewing.facts import Fact, defined
from adjudge.agents.reviewing.kinds import SUBMODULE

_KEY = re.compile(
    r"""["']([\w.-]+)["'] ?(?::|=>)|json:"(\w+)|(?:JsonProperty\w*|SerializedName)\("(\w+)"""
    r"""|rename = "(\w+)|\.put\("(\w+)",|["'](--[\w-]+)["']"""
    r"""|(?:[fF]lags?(?:\(\))?\.\w+\((?:&[\w.]+, )?|Query\(\)\.Get\()"([\w-]+)"""
    r"""|(?:getenv|Getenv|environ\.get|environ|ENV|env::var)[(\[]["'](\w+)|process\.env\.(\w+)"""
    r"""|(?:\.(?:get|post|put|patch|delete|route|Handle\w*|GET|POST)|Mapping)\(["']([^"']*/[^"']*)"""
)
_BARE_KEY = re.compile(r"(?:^|[{,] ?)(\w+)\??: ")
_WIRE = re.compile(
    r"api|serial|schema|dto|respon|handler|controller|route|view|event|payload|to_?(json|dict)"
    r"|json(ify)?\(|\.(proto|graphql|avsc|thrift)$|swagger",
    re.I,
)
_NUMBERED = re.compile(r"(\w+) = (\d+)(?: \[.*\])?[;,]")
_REQUIREMENT = re.compile(
    r"""^(?:require |gem |implementation\W{1,2}|api\W{1,2}|<PackageReference Include=)?["']?"""
    r"""([@\w][\w@./:-]*?)(?:\[[\w,-]+\])?["']?(?:[=~>]=|[:,] ?["']| = (?:\{ version = )?"| v|:"""
    r"""|" Version=")[ ^~>=<]*(\d+|\*|latest|git)|^<artifactId>([\w.-]+)<|^gem ["']([\w-]+)"""
)
_RUNTIME = re.compile(r"^\W?(requires-python|python_requires|node|go|rust-version)\b\D*([\d.]+)")
_OPENS_INTERFACE = re.compile(r"type [A-Z]\w* interface|public interface|pub trait")


class Contracts:
    def __init__(self, files: list[tuple[FileDiff, str]]):
        code = [(file, kind) for file, kind in files if kind not in ("docs", "test")]
        self._kept = {w for f, _ in code for line in f.lines("+") for w in _words(line.code)}
        self._callers: dict[str, set[str]] = {}
        for file, _ in code:
            for line in file.fresh("-"):
                for word in _words(line.bare) - {defined(line)}:
                    self._callers.setdefault(word, set()).add(file.path)

    def of(self, file: FileDiff, kind: str) -> Iterator[Fact]:
        if kind == "dependencies":
            yield from _dependencies(file)
        if kind == "source":
            yield from self._signatures(file)
            yield from _interfaces(file)
        if kind in ("source", "config") or file.path.endswith("package.json"):
            yield from self._fields(file, kind)

    def _signatures(self, file: FileDiff) -> Iterator[Fact]:
        before, after = _definitions(file, "- "), _definitions(file, "+ ")
        for name, (line, old) in ((n, each) for n, every in before.items() for each in every):
            if not (strength := _publicity(file, line, name)):
                continue
            # Where its callers change with it, the author has seen to them.
            strength *= 0.6 if name in self._callers else 1
            if name not in after:
                if line.sign == "-" and not line.moved and name not in self._kept:
                    yield Fact("changed_signature", strength, f"Removes or renames {name}", line)
            elif all(_breaks(old, new) for _, new in after[name][:20]):
                says = f"Changes the parameters of {name}"
                yield Fact("changed_signature", strength, says, after[name][0][0])

    def _fields(self, file: FileDiff, kind: str) -> Iterator[Fact]:
        context = [file.path, *(h.heading for h in file.hunks), *(n.bare for n in file.lines())]
        is_wire = any(map(_WIRE.search, context))
        # In Go, a tag gives the name on the wire. In settings, only a schema's path says much.
        has_bare_keys = is_wire if kind == "source" else _WIRE.search(file.path)
        has_bare_keys = has_bare_keys and not file.path.endswith(".go")
        is_schema = file.path.endswith((".proto", ".thrift"))
        numbers = dict(pair for line in file.lines("+") for pair in _NUMBERED.findall(line.code))
        added = "\n".join(line.code for line in file.lines("+"))
        literals = {"".join(each) for each in _KEY.findall(added)}
        for line in file.fresh("-") if file.status != "deleted" else ():
            for name, number in _NUMBERED.findall(line.code) if is_schema else ():
                if numbers.get(name) != number and "reserved" not in self._kept:
                    yield Fact("changed_contract", 0.85, f"Renumbers or removes {name}", line)
            if kind == "dependencies" and "./" not in line.code:
                continue
            for found in _KEY.finditer(line.code):
                name, is_plain = found[found.lastindex or 0], found.lastindex == 1
                # A tag or a route must stay as it was. A plain key may become a name in code.
                if name not in literals and not (is_plain and _words(name) <= self._kept):
                    strength = 0.75 if is_wire or not is_plain or kind == "dependencies" else 0.45
                    yield Fact("changed_contract", strength, "Removes or renames a key", line)
            if has_bare_keys and not defined(line) and {*_BARE_KEY.findall(line.bare)} - self._kept:
                yield Fact("changed_contract", 0.62, "Removes or renames a field", line)


def _words(text: str) -> set[str]:
    return {*re.findall(r"\w+", text), *re.findall(r"\b\w+[?!]", text)}


def _publicity(file: FileDiff, line: Line, name: str) -> float:
    if name == "main" or (name.startswith("_") and name != "__init__"):
        return 0
    if file.path.endswith(".go"):
        return 0.75 * (name[0].isupper() and "internal/" not in file.path)
    if re.match(r"(export|public|pub|protected) ", line.bare):
        return 0.75
    return 0.65 * (file.path.endswith((".py", ".rb", ".kt", ".ex")) and "private" not in line.bare)


def _definitions(file: FileDiff, signs: str) -> dict[str, list[tuple[Line, list[str]]]]:
    found: dict[str, list[tuple[Line, list[str]]]] = {}
    for hunk in file.hunks:
        side = [line for line in hunk.lines if line.sign in signs]
        for at, line in enumerate(side):
            if name := defined(line):
                text = " ".join(each.bare for each in side[at : at + 20])
                rest = re.split(rf"\b{re.escape(name)}(?!\w)", text, maxsplit=1)[-1]
                found.setdefault(name, []).append((line, _parameters(rest)))
    return found


def _parameters(text: str) -> list[str]:
    if not (opening := re.match(r"(?:<[^()]*>|\[[^()]*\]| = (?:async )?)? ?\(", text)):
        return []
    found, depth = [""], 0
    for letter in islice(text.replace("=>", "").replace("->", ""), opening.end(), 2000):
        depth += (letter in "([{<") - (letter in ")]}>")
        if depth < 0:
            break
        if letter == "," and not depth:
            found.append("")
        else:
            found[-1] += letter
    return [each.strip() for each in found if each.strip()]


def _breaks(old: list[str], new: list[str]) -> bool:
    def required(parameters: list[str]) -> int:
        return sum(not re.search(r"=|\?:|\.\.\.|^\*|^/$|^\w+: (nil|false)", p) for p in parameters)

    is_reordered = old != new and sorted(old) == sorted(new)
    return is_reordered or len(new) < len(old) or required(new) > required(old)


def _interfaces(file: FileDiff) -> Iterator[Fact]:
    known = {name for line in file.lines("-") for name in re.findall(r"(\w+)\(", line.bare)}
    for hunk in file.hunks:
        is_inside = bool(_OPENS_INTERFACE.search(hunk.heading))
        for line in hunk.lines:
            method = re.match(r"(?!default |static )[^(=]*?(\w+)\([^{]*$", line.bare)
            if _OPENS_INTERFACE.search(line.bare) or line.text.startswith("}"):
                is_inside = line.sign == " " and not line.text.startswith("}")
            elif is_inside and line.sign == "+" and method and method[1] not in known:
                yield Fact("changed_signature", 0.65, "Adds a method to a public interface", line)


def _dependencies(file: FileDiff) -> Iterator[Fact]:
    if file.mode == SUBMODULE:
        yield Fact("new_dependency", 0.5, "Changes a submodule, whose content is not in the diff")
        return
    old = {name: version for line in file.lines("-") for name, version in _required(line)}
    floors = {found[1] for line in file.fresh("-") if (found := _RUNTIME.match(line.code))}
    for line in file.fresh("+"):
        if (floor := _RUNTIME.match(line.code)) and floor[1] in floors:
            yield Fact("changed_contract", 0.5, "Changes the runtime that is required", line)
        for name, version in _required(line) if not floor else ():
            if version in ("*", "latest", "git"):
                yield Fact("new_dependency", 0.75, f"Leaves {name} unpinned", line)
            elif name not in old:
                yield Fact("new_dependency", 0.4, f"Adds the dependency {name}", line)
            elif old[name] != version:
                yield Fact("new_dependency", 0.65, f"Changes the major version of {name}", line)


def _required(line: Line) -> list[tuple[str, str]]:
    found = _REQUIREMENT.match(line.code)
    name = (found[1] or found[3] or found[4]) if found else ""
    is_own = name in ("", "version", "toolchain", "edition") or line.shown != line.text
    return [(name, found[2] or "")] if found and not is_own else []
