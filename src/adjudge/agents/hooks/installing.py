"""Adds our hook to a host's settings, finds it there, and takes it out again."""

import hashlib
import json
import os
import shutil
import stat
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from adjudge.agents.hooks import entries
from adjudge.errors import ConfigError, InvalidInput

# The variable that moves the host's folder, its default, the file in it, and a project's file.
_PLACES = {
    "claude-code": ("CLAUDE_CONFIG_DIR", ".claude", "settings.json", ".claude/settings.local.json"),
    "codex": ("CODEX_HOME", ".codex", "hooks.json", ".codex/hooks.json"),
    "pi": (
        "PI_CODING_AGENT_DIR",
        ".pi/agent",
        "extensions/adjudge.js",
        ".pi/extensions/adjudge.js",
    ),
}
HOSTS = tuple(_PLACES)
# Steering's script, and where it goes from the settings file's folder. pi loads it before the
# gate's `adjudge.js`, so an edit is judged before anyone is asked about it.
_SCRIPTS = {
    "claude-code": ("steer/claude-code.js", "skills/adjudge/hooks/steer.js"),
    "pi": ("steer/pi.js", "adjudge-steer.js"),
}
_MANIFESTS: dict[str, dict[str, object]] = {
    "claude-code": {
        "skills/adjudge/hooks/hooks.json": {"modules": ["./steer.js"]},
        "skills/adjudge/.claude-plugin/plugin.json": {
            "name": "adjudge",
            "description": "Preflight and compaction by Adjudge",
        },
    }
}


def settings_file(host: str, *, project: bool = False, home: Path | None = None) -> Path:
    """`home` stands in for the user's, whatever the environment says."""
    if host not in _PLACES:
        raise InvalidInput(f"{host} takes no hook. Choose from {', '.join(HOSTS)}.")
    variable, default, name, in_project = _PLACES[host]
    if project:
        return Path.cwd() / in_project
    if not home and (moved := os.environ.get(variable)):
        return Path(moved).expanduser().absolute() / name
    return (home or Path.home()) / default / name


def install(
    host: str, file: Path, folder: Path, python: str = sys.executable, *, steer: bool | None = None
) -> bool:
    """Whether anything changed. `folder` holds the policy, and a copy for `uninstall`.

    Without `steer`, steering stays as it is.
    """
    folder = folder.expanduser().absolute()
    words = entries.command(python, host, str(folder))
    with _changing(file):
        now = _read(file)
        steer = is_steered(host, file) if steer is None else steer
        new = entries.added(host, now, words, steer=steer)
        changed = _add_plugin(host, file, words) if steer else _remove_plugin(host, file)
        if new == now:
            return changed
        old = _copy_for(host, file, now)
        before = _without_ours(host, now, old) if now and old else now
        copy = _copy(folder, file, new)
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        copy.parent.parent.mkdir(mode=0o700, exist_ok=True)
        _write(copy, b"-" if before is None else b"+" + before)
        _write(file, new)
        if old and old != copy:
            old.unlink(missing_ok=True)
    return True


def uninstall(host: str, file: Path) -> bool:
    """Whether the hook was there."""
    with _changing(file):
        now = _read(file)
        copy = _copy_for(host, file, now)
        had_plugin = _remove_plugin(host, file)
        if not now or not copy:
            return had_plugin
        if (before := _without_ours(host, now, copy)) is None:
            file.resolve().unlink()
        else:
            _write(file, before)
    with suppress(OSError):
        for each in copy.parent.glob(f"{copy.stem}.*"):
            each.unlink()
    return True


def is_steered(host: str, file: Path) -> bool:
    return _has_plugin(host, file) or bool(entries.commands(host, _read(file), steering=True))


def installed() -> list[tuple[str, str, str | None]]:
    """The host, settings file and problem of each hook of ours, user-wide or in this folder."""
    found = []
    for host in HOSTS:
        for file in dict.fromkeys(settings_file(host, project=each) for each in (False, True)):
            content = b""
            try:
                content = file.read_bytes()
                if ours := entries.commands(host, content):
                    found.append((host, str(file), _stale(ours) or entries.gap(host, content)))
            except OSError:
                continue
            except ValueError as error:
                if b"-m adjudge hook" in content:
                    found.append((host, str(file), f"the file does not parse: {error}"))
    return found


def check_python() -> None:
    """A hook that cannot start would block every call."""
    trial = subprocess.run([sys.executable, "-I", "-c", "import adjudge"], capture_output=True)
    if trial.returncode:
        raise ConfigError(
            f"`{sys.executable} -I` cannot import adjudge, as it ignores PYTHONPATH and "
            "`pip install --user`. Install Adjudge in a virtual environment, or with pipx."
        )


def _has_plugin(host: str, file: Path) -> bool:
    script = _read(file.parent / _SCRIPTS[host][1]) if host in _SCRIPTS else None
    return bool(entries.script_commands(script))


def _add_plugin(host: str, file: Path, words: list[str]) -> bool:
    if host not in _SCRIPTS:
        return False
    source, name = _SCRIPTS[host]
    top = file.parent.joinpath(*Path(name).parts[:2])
    if top.exists() and not _has_plugin(host, file):
        raise ValueError(f"{top} is not Adjudge's")
    wanted = {name: entries.script(source, [*words, entries.STEER])}
    wanted |= {at: json.dumps(each).encode() for at, each in _MANIFESTS.get(host, {}).items()}
    stale = [at for at, content in wanted.items() if _read(file.parent / at) != content]
    for at in stale:
        _write(file.parent / at, wanted[at])
    return bool(stale)


def _remove_plugin(host: str, file: Path) -> bool:
    if not _has_plugin(host, file):
        return False
    top = file.parent.joinpath(*Path(_SCRIPTS[host][1]).parts[:2])
    if top.is_file():
        top.unlink()
        return True
    shutil.rmtree(top)  # with the type declarations that Claude Code writes there
    with suppress(OSError):
        top.parent.rmdir()
    return True


def _stale(commands: list[list[str]]) -> str | None:
    for python, *_, host, _, folder in commands:
        again = f"run `adjudge hook install {host}` again"
        if not (Path(python).is_file() and os.access(python, os.X_OK)):
            return f"{python} is gone, so every call is blocked; {again}"
        if not Path(folder).is_dir():
            return f"the policy's folder {folder} is gone; {again}"
    return None


def _copy(folder: Path, file: Path, written: bytes) -> Path:
    """Named after what we wrote, so that any later change to the file leaves it unused."""
    name = (hashlib.sha256(each).hexdigest()[:16] for each in (bytes(file.resolve()), written))
    return folder / ".adjudge" / "before-install" / ".".join(name)


def _copy_for(host: str, file: Path, content: bytes | None) -> Path | None:
    ours = entries.commands(host, content)
    return _copy(Path(ours[0][-1]), file, content) if content and ours else None


def _without_ours(host: str, content: bytes, copy: Path) -> bytes | None:
    try:
        kept = copy.read_bytes()
    except OSError:
        return entries.removed(host, content)
    return kept[1:] if kept.startswith(b"+") else None


def _read(file: Path) -> bytes | None:
    try:
        return file.read_bytes()
    except FileNotFoundError:
        return None


def _write(file: Path, content: bytes) -> None:
    target = file.resolve()  # through a symlink, as from a dotfiles repository
    target.parent.mkdir(parents=True, exist_ok=True)
    descriptor, name = tempfile.mkstemp(dir=target.parent, prefix=f".{target.name}.")
    draft = Path(name)
    try:
        with os.fdopen(descriptor, "wb") as stream:
            stream.write(content)
            stream.flush()
            os.fsync(descriptor)
        if target.exists():
            status = target.stat()
            with suppress(PermissionError, AttributeError):
                os.chown(draft, status.st_uid, status.st_gid)
            draft.chmod(stat.S_IMODE(status.st_mode))
        draft.replace(target)
    finally:
        draft.unlink(missing_ok=True)


@contextmanager
def _changing(file: Path) -> Iterator[None]:
    try:
        yield
    except ValueError as error:
        raise ConfigError(f"{file} was left as it is: {error}.") from None
    except OSError as error:
        raise ConfigError(f"Cannot change {file}: {error}.") from None
