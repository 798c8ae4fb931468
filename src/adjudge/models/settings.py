"""The entries of `models:` in adjudge.yaml."""

import json
import os
import re
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, BeforeValidator, Field, ValidationInfo, model_validator

from adjudge.content import split_web_url
from adjudge.errors import Misplaced
from adjudge.records import Name, Names, Strict

LOCAL = "local"
LEARNED = "learned"
ENGLISH_MODEL = "MoritzLaurer/deberta-v3-base-zeroshot-v2.0"
MULTILINGUAL = {
    "model": "MoritzLaurer/mDeBERTa-v3-base-mnli-xnli",
    "embedder": "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2",
}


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
    model: Source = Field(
        ENGLISH_MODEL,
        description="An entailment (NLI) model: a Hub id, `id@revision`, or a folder. See "
        "docs/local-model.md#other-models",
    )
    embedder: Source = Field(
        "sentence-transformers/all-MiniLM-L6-v2",
        description="A sentence-embedding model, named the same way",
    )
    runtime: Literal["auto", "openvino-int8", "openvino-bf16", "onnxruntime-fp32"] = Field(
        "auto",
        description="`auto` picks the fastest for this CPU. See docs/local-model.md#the-engine",
    )
    threads: int | None = Field(
        None, ge=1, le=1024, description="For inference; by default, one per core"
    )
    shortlist: int = Field(8, ge=1, description="The most options judged for one question")
    other_languages: Literal["review", "multilingual", "same"] | None = Field(
        None,
        description="A state that is not in English goes to a person, to multilingual models, or "
        "to the same ones. By default `review`, or `same` if you name another model",
    )

    @property
    def language_policy(self) -> str:
        is_english = Path(self.model.partition("@")[0]).name == Path(ENGLISH_MODEL).name
        return self.other_languages or ("review" if is_english else "same")


def _http_url(url: str) -> str:
    parts = split_web_url(url)
    if parts.username or parts.password:
        raise ValueError("a URL cannot hold a key: name its variable under `key_env`")
    return url


def _variable_name(name: str) -> str:
    # The message does not repeat it, in case it is the key itself.
    if not re.fullmatch(r"[A-Z_][A-Z0-9_]{0,99}", name):
        raise ValueError("give the name of an environment variable, in capitals, not the key")
    return name


def _typed(value: Any) -> Any:
    """YAML scalars arrive as text, but a request's body needs `false` and `0.5` as such."""
    if isinstance(value, dict):
        return {key: _typed(each) for key, each in value.items()}
    if isinstance(value, list):
        return [_typed(each) for each in value]
    is_literal = isinstance(value, str) and re.fullmatch(_LITERAL, value)
    return json.loads(value) if is_literal else value


_LITERAL = r"true|false|-?(0|[1-9][0-9]{0,15})(\.[0-9]+)?"
Url = Annotated[str, AfterValidator(_http_url)]
Variable = Annotated[str, AfterValidator(_variable_name)]
Extra = Annotated[dict[str, Any], AfterValidator(_typed)]
Dollars = Annotated[float, Field(ge=0, allow_inf_nan=False)]


class Price(Strict):
    """Dollars for a million tokens. A gateway's reported cost outranks it."""

    input: Dollars = Field(description="For what is sent")
    output: Dollars = Field(0, description="For what the model writes")


class UpstreamSettings(Strict):
    """What every upstream has. See docs/upstreams.md"""

    kind: str = Field(description="`systemone`, `chat` or `anthropic`")
    url: Url = Field(
        description="The server's root, with or without `/v1`. `HTTPS_PROXY` is honoured, and "
        "redirects are not"
    )
    model: Name | None = Field(
        None,
        description="The upstream's name for it. For `systemone`, the default is the caller's "
        "`jev-*` name, or `jev-latest`",
    )
    key_env: Variable | None = Field(
        None, description="The environment variable that holds the key"
    )
    send: Annotated[Names, Field(min_length=1)] | None = Field(
        None,
        description="The only fields that leave, as names or paths; by default, all of the "
        "decision's `state`. A case with none of them, such as bare text, is not sent",
    )
    timeout: float = Field(
        60, gt=0, le=3600, description="Seconds for one case, with its retries and waits"
    )
    retries: int = Field(2, ge=0, le=10, description="For each call")
    concurrency: int = Field(16, ge=1, le=1024, description="Calls in flight")
    price: Price | None = Field(None, description="By default, free")
    daily_budget: Dollars | None = Field(
        None, description="Dollars for each UTC day. It needs a `price`"
    )

    @model_validator(mode="after")
    def _can_count(self) -> Self:
        if self.daily_budget is not None and self.price is None:
            raise Misplaced("a budget needs a `price`, such as {input: 0.042}", "daily_budget")
        return self

    @property
    def identity(self) -> dict[str, Any]:
        """What bears on its answers."""
        running = {"key_env", "timeout", "retries", "concurrency", "price", "daily_budget"}
        return self.model_dump(exclude=running, exclude_defaults=True)

    def sendable(self, text: str) -> Any:
        """A test text, as a state that `send` lets through."""
        return {self.send[0]: text} if self.send else text

    @property
    def key_problem(self) -> str | None:
        if self.key_env is None:
            return None
        if not (key := os.environ.get(self.key_env, "").strip()):
            return f"the variable {self.key_env} is not set"
        is_plain = key.isascii() and key.isprintable()
        return None if is_plain else f"{self.key_env} holds characters that no key has"


class SystemOneSettings(UpstreamSettings):
    kind: Literal["systemone"]
    numbers: Literal["measured", "stated"] = Field(
        "measured", description="`stated`, if the server only wraps a chat model's JSON"
    )
    timeout: float = Field(20, gt=0, le=3600, description="Seconds for one case")
    concurrency: int = Field(256, ge=1, le=1024, description="Calls in flight")


class ChatSettings(UpstreamSettings):
    kind: Literal["chat"]
    model: Name = Field(description="The upstream's name for it")
    server: Literal["auto", "openai", "ollama", "llamacpp", "vllm"] = Field(
        "auto", description="Which program serves it"
    )
    top_logprobs: int = Field(
        20, ge=0, le=1000, description="The most that the server lists; 0 if it has none"
    )
    extra: Extra = Field(
        default_factory=dict,
        description="More fields for each request, such as `{options: {num_ctx: 16384}}`",
    )

    @model_validator(mode="after")
    def _can_compare(self) -> Self:
        if self.top_logprobs == 1:
            raise Misplaced("give at least 2, or 0 for stated probabilities", "top_logprobs")
        return self


class AnthropicSettings(UpstreamSettings):
    kind: Literal["anthropic"]
    url: Url = Field("https://api.anthropic.com", description="The server's root")
    model: Name = Field(description="The upstream's name for it")
    key_env: Variable | None = Field(
        "ANTHROPIC_API_KEY", description="The variable that holds the key"
    )
    extra: Extra = Field(default_factory=dict, description="More fields for each request")


def _local_by_default(value: Any) -> Any:
    if isinstance(value, dict) and "kind" not in value and "url" in value:
        raise ValueError("an upstream needs a `kind`: systemone, chat or anthropic")
    return {"kind": LOCAL} | value if isinstance(value, dict) else value


ModelSettings = Annotated[
    LocalSettings | SystemOneSettings | ChatSettings | AnthropicSettings,
    Field(discriminator="kind"),
    BeforeValidator(_local_by_default),
]
