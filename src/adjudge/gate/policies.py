"""The policy as plain data, cached so that a hook need not load YAML or Pydantic."""

import marshal
import os
from collections.abc import Callable
from zlib import crc32

from adjudge.gate.spool import private

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

Policy = dict[str, "Any"]


def load(folder: str, root: str, compile_policy: Callable[[str, str], Policy]) -> Policy:
    home = private(folder)
    sources = [os.path.join(at, f"adjudge.{e}") for at in (folder, root) for e in ("yaml", "yml")]
    sources += [
        os.path.join(home, "trusted"),
        os.path.join(os.path.dirname(__file__), "programs.yaml"),
        __file__,
    ]
    stamps = [folder, root, *map(_stamp, sources)]
    path = os.path.join(home, f"policy-{crc32(root.encode(errors='replace')):08x}")
    try:
        with open(path, "rb") as file:
            kept, policy = marshal.loads(file.read())
        if kept == stamps:
            return dict(policy)
    except (OSError, EOFError, ValueError, TypeError):
        pass
    policy = compile_policy(folder, root)
    with open(f"{path}.{os.urandom(4).hex()}", "wb") as new:
        marshal.dump((stamps, policy), new)
    os.replace(new.name, path)
    return dict(policy)


def _stamp(path: str) -> tuple[int, ...]:
    try:
        found = os.stat(path)
    except OSError:
        return ()
    return found.st_mtime_ns, found.st_ctime_ns, found.st_size, found.st_ino
