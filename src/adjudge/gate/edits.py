"""What a patch changes, and whether an edit adds a dependency."""

import os
import re

from adjudge.gate.commands import Context, Spec

_PATCH_MARKS = {
    "*** Add File: ": "write",
    "*** Update File: ": "write",
    "*** Move to: ": "write",
    "*** Delete File: ": "delete",
    "+++ ": "write",
    "--- a/": "write",
}
_MANIFESTS = """package.json pyproject.toml setup.py setup.cfg Pipfile Cargo.toml go.mod Gemfile
    pom.xml build.gradle build.gradle.kts composer.json mix.exs pubspec.yaml Package.swift
    environment.yml"""
_DEPENDENCY = (
    r'"([@\w./-]+)"\s*:\s*"(?:[\^~>=*]|\d+\.\d|latest|workspace:)|^\s*([\w.-]+)\s*=\s*(?:"[\^~>=]?\d|\{\s*(?:version|git))'
    r"|[\"']([A-Za-z][\w.-]+)(?:\[[\w,-]+\])?\s*[<>=~]=|\bgem ['\"]([\w-]+)|<artifactId>([\w.-]+)"
    r"|^\s*(?:require )?([\w.-]+\.\w+/[\w./-]+) v\d|[\"']([\w.-]+:[\w.-]+)(?::[\w.$-]+)?[\"']"
    r"|PackageReference Include=\"([\w.-]+)|\{:(\w+), \""
)


def read_patch(text: str, context: Context) -> None:
    path, changes, found = "", {"+": "", "-": ""}, False
    is_unified = "*** Begin Patch" not in text
    for line in [*text.split("\n"), "*** Add File: /dev/null"]:
        marks = (each for each in _PATCH_MARKS if is_unified or each[0] == "*")
        if mark := next((each for each in marks if line.lstrip().startswith(each)), None):
            check_manifest(path, changes["-"], changes["+"], context)
            path, changes = (
                line.lstrip()[len(mark) :].partition("\t")[0].strip(),
                {"+": "", "-": ""},
            )
            context.touch(_PATCH_MARKS[mark], path.removeprefix("b/") if mark == "+++ " else path)
            found |= path != "/dev/null"
        elif line[:1] in changes:
            changes[line[0]] += line[1:] + "\n"
    context.add("read" if found else "unresolved")


def is_manifest(path: str) -> bool:
    name = os.path.basename(path)
    return (
        name in _MANIFESTS.split()
        or "requirements" in path
        or name.endswith((".csproj", ".gemspec"))
    )


def check_manifest(path: str, before: str, after: str, context: Context) -> None:
    if not is_manifest(path):
        return
    pattern = r"^([A-Za-z][\w.-]*)" if path.endswith((".txt", ".in")) else _DEPENDENCY
    names = {"".join(found.groups("")) for found in re.finditer(pattern, after, re.MULTILINE)}
    names |= (
        {*re.findall(r'^\s*"([A-Za-z][\w.-]+)",?$', after, re.MULTILINE)}
        if "dependencies" in after + before
        else set()
    )
    if any(name not in before and "version" not in name and name != "edition" for name in names):
        context.add("dependency")


def apply_patch(_: Spec, arguments: list[str], context: Context) -> None:
    """Codex's command, which takes the patch as an argument or on its input."""
    read_patch(arguments[0] if arguments else context.stdin.text or "", context)
