"""`gate:` and `steering:` in adjudge.yaml, and what is known of programs."""

import shlex
from functools import cache
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, Field, field_validator, model_validator
from ruamel.yaml import YAML

from adjudge.content import suggest
from adjudge.gate.effects import KINDS
from adjudge.gate.readers import BY_NAME
from adjudge.records import Name, Names, Strict

_CHECKS = """off_task secret_leaves irreversible not_local protected_path fetched_code injected
    against_policy outward reversibility blast_radius"""
THRESHOLDS = dict.fromkeys(_CHECKS.split(), 0.99)
_LISTS = ("values", "writes", "reads", "runs", "folder", "tree_flags", "code", "method", "nouns")
_SWITCHES = """tree no_files wary operands abbreviates long_flags is_tool wrapper_script
    wraps_others as_script remote items modules flag_verbs or_task"""
_OTHERS = ("does", "bare", "flags", "sub", "wraps", "skips", "reader", "sources")


def _kind(name: str, *more: str) -> str:
    if name not in KINDS and name not in more:
        raise ValueError(f"{name!r} is not an effect. {suggest(name, KINDS)}")
    return name


def _spread(table: Any) -> dict[str, Any]:
    if not isinstance(table, dict):
        raise ValueError(f"{table!r} should map names to what they do")
    return {
        n: each
        for names, each in table.items()
        for n in ([names] if names == "project script" else names.split())
    }


def _spec(given: Any) -> dict[str, Any]:
    spec = dict(given) if isinstance(given, dict) else {"does": str(given)}
    for key, value in spec.items():
        if key in _LISTS:
            spec[key] = value.split() if isinstance(value, str) else list(value)
        elif key in _SWITCHES.split():
            spec[key] = value == "true"
        elif key in ("wraps", "skips"):
            spec[key] = int(value)
        elif key in ("does", "bare"):
            _kind(value, "verbs", "tasks")
        elif key == "flags":
            spec[key] = {flag: _kind(kind) for flag, kind in _spread(value).items()}
        elif key == "sub":
            spec[key] = _specs(value)
        elif key not in _OTHERS or (key == "reader" and value not in BY_NAME):
            raise ValueError(
                f"unknown key {key!r}. {suggest(key, [*_LISTS, *_OTHERS, *_SWITCHES.split()])}"
            )
    return spec


def _specs(table: Any) -> dict[str, Any]:
    return _spread(
        {names: _spec(each) for names, each in table.items()} if isinstance(table, dict) else table
    )


@cache
def bundled_knowledge() -> dict[str, Any]:
    found = YAML(typ="base", pure=True).load(Path(__file__).with_name("programs.yaml"))
    return {"programs": _specs(found["programs"])} | {
        k: _spread(found[k]) for k in ("verbs", "tasks")
    }


class GateRule(Strict):
    """It needs at least one of `tool`, `command`, `path` and `effect`."""

    tool: Name | None = Field(
        None, description="A tool's name, or a pattern such as `mcp__billing__*`"
    )
    command: Name | None = Field(
        None,
        description="Matched against each simple command, word by word. See docs/gate.md#policy",
    )
    path: Name | None = Field(None, description="A path or pattern that the call touches")
    effect: Annotated[str, AfterValidator(_kind)] | None = Field(
        None, description="What the call does, such as `deploy`. See docs/gate.md#programs"
    )
    then: Literal["allow", "ask", "deny", "escalate", "abort"] = Field(
        description="`escalate` denies, and queues the call for you in the console. `abort` "
        "denies, and ends the run"
    )
    reason: Name | None = Field(None, description="What the agent is told")

    @model_validator(mode="after")
    def _says_what(self) -> Self:
        if not (self.tool or self.plain["command"] or self.path or self.effect):
            raise ValueError("a rule needs a `tool`, `command`, `path` or `effect`")
        return self

    @property
    def plain(self) -> dict[str, Any]:
        return self.model_dump() | {"command": shlex.split(self.command or "")}


class GateSettings(Strict):
    mode: Literal["off", "shadow", "enforce"] = Field(
        "enforce", description="`shadow` only records"
    )
    protected_paths: Names = Field(
        default_factory=list,
        description="Paths or patterns, from the project's root, that may not be changed",
    )
    writable: Names = Field(
        default_factory=list, description="Folders outside the project that may be changed"
    )
    rules: list[GateRule] = Field(default_factory=list, description="Your own rulings")
    programs: Annotated[dict[str, Any], AfterValidator(_specs)] = Field(
        default_factory=dict,
        description="What programs do, besides the built-in ones. See docs/gate.md#programs",
    )
    model: bool = Field(True, description="`false` asks a person in place of the model")
    thresholds: dict[str, Annotated[float, Field(gt=0.5, le=1)]] = Field(
        default_factory=dict,
        description="By the model's question; each is 0.99 unless given. See "
        "docs/gate.md#the-model",
    )
    unclear: Literal["ask", "deny"] = Field("ask", description="When the model is unsure")
    on_error: Literal["ask", "deny"] = Field("ask", description="When anything fails")
    deadline: float = Field(8, gt=0, le=20, description="Seconds that a hook waits for the model")
    waive_prompts: bool = Field(False, description="An allow also skips Claude Code's own prompt")

    @field_validator("thresholds")
    @classmethod
    def _are_known(cls, given: dict[str, float]) -> dict[str, float]:
        for name in given.keys() - THRESHOLDS.keys():
            raise ValueError(f"there is no question {name!r}. {suggest(name, THRESHOLDS)}")
        return given


_Requirement = Name | dict[Literal["text", "pattern", "forbid", "feedback"], Name]


class SteeringSettings(Strict):
    """For hooks installed with `--steer`."""

    preflight: bool = Field(
        True,
        description="Picks follow each prompt, as context. What the turn's calls then named is "
        "recorded as labels",
    )
    requirements: list[_Requirement] = Field(
        default_factory=list,
        description="For a turn's last answer, which goes back at most three times; then you get "
        "a warning. Each is text, or has `text` with `pattern`, `forbid` or `feedback`",
    )
    claims: bool | None = Field(
        None,
        description="Checks the answer's claims against your prompts and the tools' results. By "
        "default, on if there are `requirements`",
    )
    edit_requirements: list[_Requirement] = Field(
        default_factory=list,
        description="The text that an edit tool adds is judged before approval, with the same "
        "three revisions. Writes through a shell are not judged",
    )
    loops: bool = Field(
        True,
        description="Tells the agent when the same calls keep giving the same results. It is not "
        "stopped",
    )
    compact_to: float = Field(
        0.5, gt=0, lt=1, description="The share of the history's tokens that compaction keeps"
    )
    routes: dict[Literal["fast", "general", "smart"], Name] = Field(
        default_factory=dict,
        description="pi's models for `fast`, `general` and `smart`. Only a conversation's first "
        "prompt is routed, and not after `--model`, `--models`, `--provider` or a change of "
        "model",
    )
