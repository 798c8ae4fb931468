"""Compiles the gate's policy: the user's own, and what a repository may add to it."""

import hashlib
import os
from pathlib import Path

from adjudge import yamlfile
from adjudge.errors import InvalidInput
from adjudge.gate.policies import Policy
from adjudge.gate.settings import GateSettings, bundled_knowledge
from adjudge.gate.spool import private
from adjudge.project import Project, Settings, find_file

_SETTINGS = ("mode", "model", "unclear", "on_error", "deadline", "waive_prompts")


def compile_policy(folder: str, root: str) -> Policy:
    """A repository's own file can only tighten, until the user trusts that very content."""
    own, theirs = Project(folder).settings.gate, GateSettings()
    is_trusted = False
    if root and (file := find_file(Path(root), "adjudge")) and not Path(root).samefile(folder):
        theirs = yamlfile.load(file, Settings, folder=root).gate
        is_trusted = _fingerprint(file) in _trusted(folder)
    policy = {name: getattr(own, name) for name in _SETTINGS}
    both = [own, theirs] if is_trusted else [own]
    if is_trusted:
        policy |= {name: getattr(theirs, name) for name in theirs.model_fields_set & {*_SETTINGS}}
    rules = own.rules + [each for each in theirs.rules if is_trusted or each.then != "allow"]
    programs = {name: spec for each in both for name, spec in each.programs.items()}
    known = bundled_knowledge()
    return policy | {
        "folder": folder,
        "protected_paths": own.protected_paths + theirs.protected_paths,
        "writable": [
            os.path.realpath(Path(root, Path(p).expanduser()))
            for each in both
            for p in each.writable
        ],
        "rules": [each.plain for each in rules],
        "knowledge": known
        | {"programs": known["programs"] | programs | {"adjudge": known["programs"]["adjudge"]}},
    }


def trust(folder: str, root: str) -> Path:
    if not (file := find_file(Path(root), "adjudge")):
        raise InvalidInput(f"{root} has no adjudge.yaml.")
    yamlfile.load(file, Settings, folder=root)
    with Path(private(folder), "trusted").open("a") as trusted:
        trusted.write(f"{_fingerprint(file)}\n")
    return file


def _trusted(folder: str) -> list[str]:
    file = Path(private(folder), "trusted")
    return file.read_text().split() if file.exists() else []


def _fingerprint(file: Path) -> str:
    return hashlib.sha256(bytes(file.resolve()) + b"\0" + file.read_bytes()).hexdigest()
