"""Finds a model's files, in a folder or on the Hugging Face Hub, and caches its graph."""

import hashlib
import json
import logging
import os
import shutil
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property, partial
from pathlib import Path
from typing import Any

import numpy as np
from filelock import FileLock
from platformdirs import user_cache_path

from adjudge.errors import ModelError
from adjudge.models.engine import checksums, ranges

log = logging.getLogger("adjudge")

WEIGHTS = "model.safetensors"
# The weights come last: where they are cached, so is everything before them.
_OPTIONAL = ("1_Pooling/config.json", "sentence_bert_config.json")
_REQUIRED = ("config.json", "tokenizer.json", WEIGHTS)
_GRAPH_SOURCES = ("architectures.py", "graph.py", "positions.py", "int8.py")
_GRAPH_LAYOUT = 2  # so that releases which share a cache never rewrite each other's folders


def cache_folder() -> Path:
    return Path(os.environ.get("ADJUDGE_CACHE") or user_cache_path("adjudge"))


@dataclass(frozen=True)
class ModelFiles:
    source: str
    folder: Path
    revision: str

    @cached_property
    def config(self) -> dict[str, Any]:
        return self.read_json("config.json")

    def read_json(self, name: str) -> dict[str, Any]:
        path = self.folder / name
        return json.loads(path.read_bytes()) if path.exists() else {}

    def mend(self, *names: str) -> None:
        """Download again those of these files that no longer match the Hub's hash."""
        if Path(self.source).is_absolute():
            return
        for name in names:
            if checksums.is_damaged_download(path := self.folder / name):
                log.warning("%s is damaged, and is being downloaded again.", path)
                _download_file(self.source, name, self.folder.name, again=True)
                if checksums.is_damaged_download(path):
                    raise ModelError(f"{name} arrived damaged. Check the mirror or proxy in use")

    def graph_folder(self, *, classify: bool, precision: str = "fp32") -> Path:
        """The folder of this model's graph, written first if it is missing or damaged."""
        folder, _ = self._place(classify, precision)
        if not checksums.is_whole_graph(folder):
            self.mend(WEIGHTS)  # the only time that they are read in full
            folder, precision = self._place(classify, precision)
            folder.parent.mkdir(parents=True, exist_ok=True)
            with FileLock(folder.with_suffix(".lock")):
                if not checksums.is_whole_graph(folder):
                    self._write_graph(folder, classify, precision)
        return folder

    def _place(self, classify: bool, precision: str) -> tuple[Path, str]:
        """The graph's folder, and its precision: only a model with measured ranges has int8."""
        sources = [*map(Path(__file__).with_name, _GRAPH_SOURCES)]
        if precision == "int8" and (measured := ranges.path_for(self.folder / WEIGHTS)).exists():
            sources.append(measured)
        elif precision == "int8":
            precision = "bf16"
        about = f"{self.source} {self.revision} {classify} {precision} {_GRAPH_LAYOUT}"
        digest = hashlib.sha256(b"".join([about.encode(), *map(Path.read_bytes, sources)]))
        return cache_folder() / "graphs" / digest.hexdigest()[:20], precision

    def _write_graph(self, folder: Path, classify: bool, precision: str) -> None:
        from adjudge.models.engine import architectures
        from adjudge.models.engine.graph import Bf16Graph, Graph
        from adjudge.models.engine.int8 import Int8Graph

        architectures.check_supported(self.config)
        if checksums.is_recorded(folder):
            log.warning("The cached graph in %s is damaged, and is being written again.", folder)
        log.info("Preparing %s in %s for this machine (once)", self.source, precision)
        shutil.rmtree(folder, ignore_errors=True)
        folder.mkdir()
        try:
            weights = self.folder / WEIGHTS
            writer: Callable[..., Graph] = Graph if precision == "fp32" else Bf16Graph
            if precision == "int8":
                writer = partial(Int8Graph, ranges=np.load(ranges.path_for(weights)))
            architectures.write(self.config, weights, folder, classify=classify, writer=writer)
            checksums.record_graph(folder)
        except BaseException:
            shutil.rmtree(folder, ignore_errors=True)
            raise


def find_cached(source: str) -> ModelFiles | None:
    """The files of a folder or of a downloaded Hub model. Opens no connection."""
    if Path(source).is_absolute():
        return _from_folder(source)
    from huggingface_hub import try_to_load_from_cache

    repository, _, revision = source.partition("@")
    found = [try_to_load_from_cache(repository, n, revision=revision or None) for n in _REQUIRED]
    if not all(isinstance(path, str) for path in found):
        return None
    folder = Path(str(found[0])).parent
    return ModelFiles(source, folder, folder.name[:12])


def fetch(source: str) -> ModelFiles:
    files = find_cached(source) or _download(source)
    files.mend(*(name for name in (*_OPTIONAL, *_REQUIRED) if name != WEIGHTS))
    return files


def identity(source: str) -> str:
    """Names the exact weights, without loading them."""
    with loading(source):
        return f"{Path(source.partition('@')[0]).name}@{fetch(source).revision}"


@contextmanager
def loading(source: str) -> Iterator[None]:
    try:
        yield
    except Exception as error:
        cause = f"it lacks {error}" if isinstance(error, KeyError) else error
        raise ModelError(f"Cannot load the model {source}: {cause}.") from error


def _from_folder(source: str) -> ModelFiles:
    folder = Path(source)
    if missing := [name for name in _REQUIRED if not (folder / name).is_file()]:
        raise ModelError(f"the folder lacks {', '.join(missing)}")
    stats = [(folder / name).stat() for name in _REQUIRED]
    stamp = repr([(stat.st_size, stat.st_mtime_ns) for stat in stats])
    return ModelFiles(source, folder, hashlib.sha256(stamp.encode()).hexdigest()[:12])


def _download(source: str) -> ModelFiles:
    from huggingface_hub import model_info

    repository, _, revision = source.partition("@")
    log.info("Downloading %s from the Hugging Face Hub (once)", source)
    with _downloading("its list of files"):
        # Listed first, because mirrors differ in how they say that a file does not exist.
        listed = model_info(repository, revision=revision or "main").siblings or []
    optional = [each.rfilename for each in listed if each.rfilename in _OPTIONAL]
    for name in (*optional, *_REQUIRED):
        path = _download_file(source, name, revision or None)
    return ModelFiles(source, path.parent, path.parent.name[:12])


def _download_file(source: str, name: str, revision: str | None, *, again: bool = False) -> Path:
    from huggingface_hub import hf_hub_download

    repository = source.partition("@")[0]
    with _downloading(f"{name}, whose copy here is damaged," if again else name):
        return Path(hf_hub_download(repository, name, revision=revision, force_download=again))


@contextmanager
def _downloading(what: str) -> Iterator[None]:
    from huggingface_hub import constants

    constants.HF_HUB_DISABLE_TELEMETRY = True
    try:
        yield
    except Exception as error:
        cause = str(error).strip().partition("\n")[0]
        raise ModelError(
            f"downloading {what} failed ({cause}). Check the name and the connection to the "
            "Hub, then run the command again: finished files are kept. With no network, copy "
            "the model's folder here and name its path under `models:` in adjudge.yaml"
        ) from error
