"""What a model weighs: from stated numbers, a GGUF file, a folder or the Hub."""

import math
import re
from collections import Counter
from collections.abc import Callable, Collection, Mapping
from contextlib import AbstractContextManager
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Any

from adjudge.content import parse_json
from adjudge.errors import InvalidInput, ModelError
from adjudge.hardware.gguf import read_header

_COUNT = re.compile(
    r"(?:(\d+)x)?(\d+(?:\.\d+)?(?:e\+?\d{1,2})?) ?([kmbt]?)[a-z]*(?:-a[\d.]+[mbt])?"
)
_SCALES = {"": 1, "k": 1e3, "m": 1e6, "b": 1e9, "t": 1e12}
_SHARD = re.compile(r"-\d{5}-of-\d{5}\.gguf$")
CACHE_BYTES_PER_VALUE = 2


@dataclass(frozen=True)
class Weights:
    parameters: int  # all of them: every expert must be in memory, however few are active
    size: int | None = None  # in bytes, as stored
    cache_per_token: int | None = None


def parse_count(text: str) -> int | None:
    """`70B`, `2.8 trillion`, `8x7B` or `235B-A22B`."""
    plain = re.sub(r",(?=\d{3}\b)|_", "", text.strip().lower())
    if not (found := _COUNT.fullmatch(plain)) or (not found[3] and plain[-1].isalpha()):
        return None
    scale = 1e3 if "thousand" in plain else _SCALES[found[3]]
    return round(int(found[1] or 1) * float(found[2]) * scale) or None


def weigh(source: str) -> Weights:
    path = Path(source).expanduser()
    try:
        if path.is_dir():
            return _from_folder(path)
        if path.is_file():
            shards = path.parent.glob("*.gguf") if _SHARD.search(path.name) else [path]
            stem = _SHARD.sub("", path.name)
            files = {str(f): f.stat().st_size for f in shards if _SHARD.sub("", f.name) == stem}
            return _from_gguf(files, lambda name: Path(name).open("rb"))
    except OSError as error:
        raise InvalidInput(f"Cannot read {error.filename}: {error.strerror}.") from None
    if parameters := parse_count(source):
        return Weights(parameters)
    if source.endswith(".gguf") or not re.fullmatch(r"\w[\w.-]*/[\w.-]+([@:][\w./-]+)?", source):
        raise InvalidInput(
            f"{source!r} is not a file, a folder, a Hub id or a number of parameters such as 70B."
        )
    return _from_hub(source)


def _from_gguf(
    files: Mapping[str, int], opened: Callable[[str], AbstractContextManager[IO[bytes]]]
) -> Weights:
    _check_shards(files)
    headers = []
    for name in sorted(files):
        with opened(name) as file:
            headers.append(read_header(file, name))
        if files[name] < headers[-1].least_size:
            raise InvalidInput(f"{name} is shorter than its header says: is the download finished?")
    metadata = headers[0].metadata
    family = bytes(metadata.get("general.architecture", b"")).decode(errors="replace")
    own = {key.removeprefix(f"{family}."): value for key, value in metadata.items()}
    kv_heads = own.get("attention.head_count_kv")
    config = {
        "num_hidden_layers": own.get("block_count"),
        "hidden_size": own.get("embedding_length"),
        "num_attention_heads": own.get("attention.head_count"),
        "num_key_value_heads": max(kv_heads) if isinstance(kv_heads, list) else kv_heads,
        "head_dim": own.get("attention.key_length"),
        "kv_lora_rank": own.get("attention.kv_lora_rank"),
        "qk_rope_head_dim": own.get("rope.dimension_count"),
    }
    cache = 0 if own.get("attention.causal") is False else cache_per_token(config)
    return Weights(sum(each.parameters for each in headers), sum(files.values()), cache)


def _check_shards(names: Collection[str]) -> None:
    wanted = max(
        (int(found[1]) for n in names if (found := re.search(r"-of-(\d+)\.", n))), default=0
    )
    if len(names) < wanted:
        raise InvalidInput(f"Only {len(names)} of the model's {wanted} files are there.")


def _from_folder(folder: Path) -> Weights:
    from safetensors import SafetensorError, safe_open

    files = sorted(folder.glob("*.safetensors"))
    # Some folders hold the same weights twice, in two layouts.
    files = [each for each in files if not each.name.startswith("consolidated")] or files
    if not files:
        raise InvalidInput(
            f"{folder} has no .safetensors file. For a GGUF file, give its own path."
        )
    _check_shards([each.name for each in files])
    counts: Counter[str] = Counter()
    for file in files:
        try:
            with safe_open(file, "numpy") as opened:
                for tensor in map(opened.get_slice, opened.keys()):
                    counts[tensor.get_dtype()] += math.prod(tensor.get_shape())
        except SafetensorError as error:
            raise InvalidInput(f"Cannot read {file}: {error}.") from None
    config = folder / "config.json"
    return _from_tensors(counts, _config(config) if config.exists() else {})


def _from_hub(source: str) -> Weights:
    from huggingface_hub import HfFileSystem, constants, hf_hub_download, model_info
    from huggingface_hub import get_safetensors_metadata as tensors_of

    constants.HF_HUB_DISABLE_TELEMETRY = True
    name, _, quantisation = source.partition(":")
    repository, _, revision = name.partition("@")
    revision = revision or "main"
    try:
        listed = model_info(repository, revision=revision, files_metadata=True).siblings or []
        sizes = {each.rfilename: each.size or 0 for each in listed}
        if quantisation or not any(each.endswith(".safetensors") for each in sizes):
            files = {f"{repository}/{n}": sizes[n] for n in _one_gguf(source, sizes, quantisation)}
            return _from_gguf(files, lambda n: HfFileSystem().open(n, "rb", revision=revision))
        counts = tensors_of(repository, revision=revision).parameter_count
        config = hf_hub_download(repository, "config.json", revision=revision)
    except InvalidInput:
        raise
    except Exception as error:
        cause = str(error).strip().partition("\n")[0]
        raise ModelError(
            f"Cannot read {source} on the Hub ({cause}). Give its size instead, such as 70B."
        ) from error
    return _from_tensors({str(kind): n for kind, n in counts.items()}, _config(Path(config)))


def _one_gguf(source: str, sizes: Mapping[str, int], quantisation: str) -> list[str]:
    ggufs = [each for each in sizes if each.endswith(".gguf") and "mmproj" not in each]
    wanted = rf"(?<![a-z0-9]){re.escape(quantisation)}(?![a-z0-9_])" if quantisation else ""
    fitting = [each for each in ggufs if re.search(wanted, each, re.IGNORECASE)]
    if len({_SHARD.sub("", each) for each in fitting}) != 1:
        has = f"It has: {', '.join(ggufs[:12])}" if ggufs else "It has no GGUF or safetensors file"
        raise InvalidInput(f"{source} does not name one set of weights, as ID:Q4_K_M would. {has}.")
    return fitting


def _config(path: Path) -> dict[str, Any]:
    config = parse_json(path.read_text("utf-8-sig").replace("Infinity", "null"))
    if not isinstance(config, dict):
        raise InvalidInput(f"{path} is not a JSON object.")
    return config | (config.get("text_config") or {})


def _from_tensors(counts: Mapping[str, int], config: dict[str, Any]) -> Weights:
    bits = {kind: int(found[0]) if (found := re.search(r"\d+", kind)) else 8 for kind in counts}
    quantised = config.get("quantization_config")
    packed = quantised and (quantised.get("bits") or (8 if quantised.get("load_in_8bit") else 4))
    parameters = sum(
        count * bits[kind] // packed if packed and kind in ("I32", "U32", "U8") else count
        for kind, count in counts.items()
    )
    encodes = "bert" in config.get("model_type", "") or config.get("model_type") == "mpnet"
    size = sum(count * bits[kind] // 8 for kind, count in counts.items())
    return Weights(parameters, size, 0 if encodes else cache_per_token(config))


def cache_per_token(config: Mapping[str, Any]) -> int | None:
    """The keys and values kept for each token of context. Sliding windows are counted in full."""

    def first(*names: str) -> int:
        return next((each for name in names if isinstance(each := config.get(name), int)), 0)

    layers = first("num_hidden_layers", "n_layer", "num_layers", "decoder_layers")
    if kinds := config.get("layer_types"):
        layers = sum("attention" in kind and "linear" not in kind for kind in kinds)
    heads = first("num_attention_heads", "n_head", "num_heads", "decoder_attention_heads")
    if not layers or not heads:
        return None
    if rank := first("kv_lora_rank"):
        return layers * (rank + first("qk_rope_head_dim")) * CACHE_BYTES_PER_VALUE
    width = first("head_dim") or first("hidden_size", "n_embd", "d_model") // heads
    return 2 * layers * (first("num_key_value_heads") or heads) * width * CACHE_BYTES_PER_VALUE
