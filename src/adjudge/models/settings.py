"""The entries of `models:` in adjudge.yaml."""

import re
from pathlib import Path
from typing import Annotated, Literal

from pydantic import AfterValidator, Field, ValidationInfo

from adjudge.records import Strict

LOCAL = "local"
LEARNED = "learned"


def _folder_or_hub_id(source: str, info: ValidationInfo) -> str:
    folder = Path((info.context or {}).get("folder", "."), Path(source).expanduser())
    if folder.is_dir():
        return str(folder.resolve())
    if not re.fullmatch(r"\w[\w.-]*(/[\w.-]+)?(@[\w./-]+)?", source):
        raise ValueError(f"{source!r} is neither a folder nor a Hub id such as owner/model")
    return source


Source = Annotated[str, Field(min_length=1), AfterValidator(_folder_or_hub_id)]


class LocalSettings(Strict):
    kind: Literal["local"] = "local"
    model: Source = "MoritzLaurer/deberta-v3-base-zeroshot-v2.0"
    embedder: Source = "sentence-transformers/all-MiniLM-L6-v2"
    runtime: Literal["auto", "openvino-bf16", "onnxruntime-fp32"] = "auto"
    threads: int | None = Field(None, ge=1, le=1024)
    shortlist: int = Field(8, ge=1)
