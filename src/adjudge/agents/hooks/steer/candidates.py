"""What a project has that a task might need: its files, and skills that a host does not list."""

import math
import os
import re
import subprocess
from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import islice
from pathlib import Path

from ruamel.yaml import YAML
from ruamel.yaml.error import YAMLError

from adjudge.gate.places import is_secret

MOST_FILES = 30  # that the model reads
MOST_WALKED = 20_000
MOST_WORDS = 60
HEAD_BYTES = 300
LONGEST_PATH = 500
_NOT_WALKED = ("node_modules", "__pycache__", "venv", "target", "build", "dist")


def files(root: str, task: str) -> dict[str, str]:
    """Openings by path. Of a large project, those whose paths share the task's rarest words."""
    paths = [each for each in (_listed(root) if root else []) if len(each) <= LONGEST_PATH]
    lowered = [each.lower() for each in paths]
    scores: defaultdict[int, float] = defaultdict(float)
    # A word's start stands for its other forms: "invoices" finds `invoicing.py`.
    stems = dict.fromkeys(each[:5] for each in re.findall(r"[^\W_]{3,}", task.lower()))
    for stem in islice(stems, MOST_WORDS):
        found = [n for n, path in enumerate(lowered) if stem in path]
        for n in found:
            scores[n] += math.log(1 + len(paths) / len(found))
    ranked = sorted(range(len(paths)), key=lambda n: (-scores.get(n, 0), len(paths[n])))
    openings = ((paths[n], _opening(Path(root, paths[n]))) for n in ranked[: 10 * MOST_FILES])
    return dict(islice(((path, text) for path, text in openings if text is not None), MOST_FILES))


def skills(folders: Iterable[str]) -> dict[str, str]:
    found = {}
    for file in (each for folder in folders for each in sorted(Path(folder).glob("*/SKILL.md"))):
        with suppress(OSError, ValueError, YAMLError, LookupError, TypeError):
            head = re.split(r"(?m)^---\s*$", file.read_text("utf-8-sig"), maxsplit=2)[1]
            about = YAML(typ="base", pure=True).load(head)
            description = str(about["description"])
            found[str(about.get("name", file.parent.name))] = description
    return found


def _listed(root: str) -> list[str]:
    # A repository's settings can name a program as its monitor, which git would run.
    git = ["git", "-c", "core.fsmonitor=false", "ls-files", "-z", "-co", "--exclude-standard"]
    try:
        done = subprocess.run(git, cwd=root, capture_output=True, timeout=3, check=True)
    except (OSError, subprocess.SubprocessError):
        return list(islice(_walked(root), MOST_WALKED))
    return done.stdout.decode(errors="replace").split("\0")[:-1]


def _walked(root: str) -> Iterator[str]:
    for at, folders, names in os.walk(root):
        folders[:] = [each for each in folders if each[0] != "." and each not in _NOT_WALKED]
        yield from (str(Path(at, name).relative_to(root)) for name in names)


def _opening(file: Path) -> str | None:
    """None for what should not be suggested: a secret, a link or a binary."""
    if is_secret(str(file)) or file.is_symlink() or not file.is_file():
        return None
    try:
        with file.open("rb") as stream:
            head = stream.read(HEAD_BYTES)
    except OSError:
        return None
    return None if b"\0" in head else " ".join(head.decode(errors="ignore").split())
