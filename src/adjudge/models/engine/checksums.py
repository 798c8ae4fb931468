"""Finds damage in cached files, even where their size is unchanged."""

import hashlib
import re
from pathlib import Path

import xxhash

_RECORD = "checksums.txt"
_GRAPH_FILES = ("graph.onnx", "weights.bin", "words.npy")


def record_graph(folder: Path) -> None:
    (folder / _RECORD).write_bytes(_checksums(folder))


def is_recorded(folder: Path) -> bool:
    return (folder / _RECORD).exists()


def is_whole_graph(folder: Path) -> bool:
    try:
        return (folder / _RECORD).read_bytes() == _checksums(folder)
    except OSError:
        return False


def _checksums(folder: Path) -> bytes:
    """XXH3, as every start reads all of it, and SHA-256 would take several times as long."""
    digest = xxhash.xxh3_128()
    for name in _GRAPH_FILES:
        with (folder / name).open("rb") as file:
            while chunk := file.read(2**20):
                digest.update(chunk)
    return digest.hexdigest().encode()


def is_damaged_download(path: Path) -> bool:
    """The Hub's cache links each file to one named by its hash. Others cannot be checked."""
    name = path.readlink().name if path.is_symlink() else ""
    if not re.fullmatch("[0-9a-f]{40}|[0-9a-f]{64}", name):
        return False
    if len(name) == 64:
        with path.open("rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest() != name
    data = path.read_bytes()
    as_in_git = b"blob %d\0" % len(data)
    # Some mirrors name a file by its plain SHA-1.
    return all(hashlib.sha1(start + data).hexdigest() != name for start in (as_in_git, b""))
