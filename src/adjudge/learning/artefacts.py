"""Stores a decision's heads as one safetensors file, named by the hash of its content."""

import hashlib
import json
import os
from collections.abc import Mapping
from pathlib import Path

import numpy as np
from safetensors.numpy import load, save

from adjudge.errors import ModelError
from adjudge.learning.head import Head, Spec

FORMAT = 1
KEPT = 3  # another process may still be about to load the one before


def write(folder: Path, heads: Mapping[str, Head]) -> str:
    specs = {name: head.spec.model_dump() for name, head in heads.items()}
    about = json.dumps({"format": FORMAT, "heads": specs}).encode()
    arrays = {
        f"{index}/{name}": np.ascontiguousarray(array)
        for index, head in enumerate(heads.values())
        for name, array in head.arrays.items()
    }
    data = save(arrays | {"about": np.frombuffer(about, np.uint8)})
    name = _name(data)
    partial = folder / "partial"
    try:
        folder.mkdir(parents=True, exist_ok=True)
        with partial.open("wb") as file:
            file.write(data)
            file.flush()
            os.fsync(file.fileno())
        partial.replace(folder / f"{name}.safetensors")
    except OSError as error:
        raise ModelError(f"Cannot save the learned model in {folder}: {error.strerror}.") from error
    return name


def prune(folder: Path, serving: str | None) -> None:
    files = sorted(folder.glob("*.safetensors"), key=lambda file: file.stat().st_mtime_ns)
    for file in files[:-KEPT]:
        if file.stem != serving:
            file.unlink()


def read(folder: Path, name: str) -> dict[str, Head] | None:
    """None if the file is missing, damaged or in another format. The labels can rebuild it."""
    try:
        data = (folder / f"{name}.safetensors").read_bytes()
    except OSError:
        return None
    if _name(data) != name:
        return None
    arrays = load(data)
    about = json.loads(arrays.pop("about").tobytes())
    if about["format"] != FORMAT:
        return None
    return {
        question: Head(
            Spec.model_validate(spec),
            {
                key.partition("/")[2]: each
                for key, each in arrays.items()
                if key.startswith(f"{n}/")
            },
        )
        for n, (question, spec) in enumerate(about["heads"].items())
    }


def _name(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()[:16]
