"""Stores a decision's heads as one safetensors file, named by the hash of its content."""

import hashlib
import json
from collections.abc import Mapping

import numpy as np
from safetensors.numpy import load, save

from adjudge.learning.head import Head, Spec
from adjudge.ledger.shelves import Shelf

FORMAT = 1
KEPT = 3  # another process may still be about to load the one before


def write(shelf: Shelf, heads: Mapping[str, Head]) -> str:
    specs = {name: head.spec.model_dump() for name, head in heads.items()}
    about = json.dumps({"format": FORMAT, "heads": specs}).encode()
    arrays = {
        f"{index}/{name}": np.ascontiguousarray(array)
        for index, head in enumerate(heads.values())
        for name, array in head.arrays.items()
    }
    data = save(arrays | {"about": np.frombuffer(about, np.uint8)})
    name = _name(data)
    shelf.put(name, data)
    return name


def prune(shelf: Shelf, serving: str | None) -> None:
    shelf.keep_only({*shelf.names()[-KEPT:], serving})


def read(shelf: Shelf, name: str) -> dict[str, Head] | None:
    """None if the file is missing, damaged or in another format. The labels can rebuild it."""
    data = shelf.get(name)
    if data is None or _name(data) != name:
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
