"""Asks git for a diff in one form, whatever the user's configuration says."""

import os
import subprocess
from pathlib import Path

from adjudge.errors import InvalidInput

_FORM = (
    *("--no-color", "--no-ext-diff", "--no-textconv", "--no-relative", "--find-renames"),
    *("--src-prefix=a/", "--dst-prefix=b/", "--unified=3", "--inter-hunk-context=0"),
    *("--submodule=short", "--ignore-submodules=dirty", "--diff-algorithm=histogram"),
    f"-O{os.devnull}",
)


def changes(repo: Path, revisions: str | None, *, staged: bool) -> bytes:
    """With neither a range nor `staged`, all that is not committed."""
    if revisions is not None and (not revisions.strip() or revisions.startswith("-")):
        raise InvalidInput(f"{revisions!r} is not a git range. One looks like main...HEAD.")
    top = root(repo)
    if top is None:
        raise InvalidInput(f"git finds no repository at {repo}. Name one, or give a diff file.")
    which = ["--cached"] * staged + ([revisions] if revisions else ["HEAD"] * (not staged))
    return _run(top, "diff", *_FORM, *which, "--")


def root(folder: Path) -> Path | None:
    try:
        return Path(os.fsdecode(_run(folder, "rev-parse", "--show-toplevel").rstrip(b"\r\n")))
    except InvalidInput:
        return None


def _run(folder: Path, *arguments: str) -> bytes:
    environment = {name: value for name, value in os.environ.items() if name != "GIT_DIFF_OPTS"}
    command = ["git", "-C", str(folder), *arguments]
    try:
        done = subprocess.run(
            command, capture_output=True, stdin=subprocess.DEVNULL, env=environment
        )
    except (OSError, ValueError) as error:
        raise InvalidInput(f"Cannot run git: {error}.") from None
    if done.returncode:
        said = done.stderr.decode(errors="replace").strip().partition("\n")[0]
        raise InvalidInput(f"git: {said.removeprefix('fatal: ')}")
    return done.stdout
