"""A project folder: its settings, its decision files and its private `.adjudge/`."""

import os
import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from functools import cache, cached_property, partial
from pathlib import Path
from typing import Annotated, Any, Self

from filelock import FileLock
from pydantic import Field, model_validator

from adjudge import yamlfile
from adjudge.content import digest, suggest, validate
from adjudge.decisions import bundled
from adjudge.decisions.bundled import GATE, gate_definition
from adjudge.decisions.spec import Decision, Lineup
from adjudge.errors import ConfigError, InvalidInput, LedgerError, Misplaced, NotFound
from adjudge.gate.settings import THRESHOLDS, GateSettings, SteeringSettings
from adjudge.ledger.keys import new_secret
from adjudge.models.settings import LEARNED, LOCAL, ModelSettings, UpstreamSettings, Url, Variable
from adjudge.records import SYSTEM_ONE, Name, Names, Strict, is_reserved

_SUFFIXES = (".yaml", ".yml")


class Webhook(Strict):
    url: Url = Field(description="Where each label or retraction is posted")
    secret_env: Variable = Field(
        description="The environment variable that holds the signing secret"
    )
    decisions: Names | None = Field(
        None, description="Only these decisions' reviews; by default, all"
    )

    @property
    def id(self) -> str:
        """Stands for the URL in the ledger and the log, as a URL can hold a secret."""
        return digest(self.url)


class Settings(Strict):
    """The file `adjudge.yaml` and each key are optional. A server reads it when it starts."""

    models: dict[Name, ModelSettings] = Field(
        default_factory=dict,
        description="Local models and upstreams, by name. `local` and `learned` always exist",
    )
    default_models: Names = Field(
        [LEARNED, LOCAL],
        min_length=1,
        description="For `/v1/systemone`, and decisions that name none",
    )
    ledger: str | None = Field(
        None,
        repr=False,
        description="A PostgreSQL URL, in place of the SQLite file. `ADJUDGE_LEDGER` outranks "
        "it. See docs/postgres.md",
    )
    record: bool = Field(
        True, description="`false` keeps the states sent to `/v1/systemone` out of the ledger"
    )
    redact: Names = Field(
        default_factory=list,
        description="Fields kept out of the ledger, in every decision. See "
        "docs/ledger.md#what-is-kept",
    )
    retention_days: float | None = Field(
        None,
        gt=0,
        le=36_500,
        description="Erases the content of older verdicts, unless they are labelled or queued",
    )
    webhooks: list[Webhook] = Field(
        default_factory=list,
        description="Who is told of reviews. See docs/http.md#learning-of-a-review",
    )
    hosts: Names = Field(
        default_factory=list,
        description="The names that the console is served under. See docs/http.md#keys",
    )
    max_pending: int = Field(
        256,
        ge=1,
        le=10_000,
        description="Requests in progress before the server answers 429. Up to 1,024 more may be "
        "waiting for upstreams",
    )
    rate_limits: dict[Name, Annotated[float, Field(ge=1e-6, le=1e9)]] = Field(
        default_factory=dict,
        description="Requests a second, by the key's name. See docs/http.md#rate-limits",
    )
    gate: GateSettings = Field(
        GateSettings(), description="The tool gate's policy. See docs/gate.md#policy"
    )
    steering: SteeringSettings = Field(
        SteeringSettings(),
        description="What is checked in Claude Code, Codex and pi. See docs/steering-hosts.md",
    )
    browser: str | None = Field(
        None,
        min_length=1,
        description="The Chromium program for `browse`; by default, the one on PATH",
    )

    @cached_property
    def lineup(self) -> Lineup:
        upstreams = [n for n, each in self.models.items() if isinstance(each, UpstreamSettings)]
        names = list(dict.fromkeys([LEARNED, LOCAL, *self.models]))
        return Lineup(names, upstreams, self.default_models)

    @cached_property
    def image_readers(self) -> list[str]:
        return [name for name, each in self.models.items() if each.kind == "systemone"]

    @model_validator(mode="after")
    def _names_are_known(self) -> Self:
        for name in self.models:
            if name == LEARNED or name.startswith("jev-"):
                raise Misplaced("`learned` and names that start `jev-` are taken", "models", name)
        if LOCAL in self.lineup.upstreams:
            raise Misplaced("`local` is the zero-shot model: choose another name", "models", LOCAL)
        for name in self.default_models:
            if name not in self.lineup.names:
                hint = suggest(name, self.lineup.names)
                raise Misplaced(f"there is no model {name!r}. {hint}", "default_models")
        return self


class Project:
    def __init__(self, folder: str | os.PathLike[str] | None = None):
        self.folder = Path(folder or os.environ.get("ADJUDGE_DIR") or ".").expanduser().absolute()
        if not self.folder.is_dir():
            raise ConfigError(f"There is no folder {self.folder}. `adjudge init` starts a project.")
        file = find_file(self.folder, "adjudge")
        self.settings = yamlfile.load(file, Settings, folder=self.folder) if file else Settings()
        self._settings_stamp = self._stamp_settings()
        self._loaded: dict[str, tuple[Path, tuple[int, ...], Decision]] = {}
        self._bundled = cache(self._load_bundled)
        # Set by whoever has the ledger open: for each promoted decision, how to load it.
        self.promoted: Callable[[], Mapping[str, Callable[[], Decision]]] = dict
        self.recorded: Callable[[], Iterable[str]] = list  # and the decisions that it knows

    def _stamp_settings(self) -> list[tuple[int, ...]]:
        return [file_stamp(self.folder / f"adjudge{suffix}") for suffix in _SUFFIXES]

    def notice_settings_edit(self) -> bool:
        """True once for each edit since `settings` was read."""
        before, self._settings_stamp = self._settings_stamp, self._stamp_settings()
        return before != self._settings_stamp

    @property
    def ledger_url(self) -> str | None:
        """None for the SQLite file in `.adjudge/`."""
        return os.environ.get("ADJUDGE_LEDGER", "").strip() or self.settings.ledger

    def decision_names(self) -> list[str]:
        is_gated = (self.folder / ".adjudge" / "gate").is_dir()
        in_use = bundled.FILES.keys() & {*self.recorded(), *[GATE] * is_gated}
        return sorted({*self.file_names(), *self.promoted(), *in_use})

    def file_names(self) -> list[str]:
        files = (self.folder / "decisions").glob("[!.]*")
        return sorted({file.stem for file in files if file.suffix in _SUFFIXES})

    def decision(self, name: str) -> Decision:
        """The version that serves: its file, until one is promoted."""
        load = self.promoted().get(name)
        return load() if load else self.candidate(name)

    def restore(self, definition: dict[str, Any]) -> Decision:
        """A stored version, checked against today's settings."""
        return validate(Decision, definition, context=self._context)

    @property
    def _context(self) -> dict[str, Any]:
        return {"lineup": self.settings.lineup, "redact": self.settings.redact}

    def candidate(self, name: str) -> Decision:
        """The decision as its file reads now."""
        if name in self._loaded:
            file, stamp, decision = self._loaded[name]
            if file_stamp(file) == stamp:
                return decision
        names = self.file_names()
        found = find_file(self.folder / "decisions", name) if name in names else None
        if found is None and name == GATE:
            return self._gate
        if found is None and name in bundled.FILES:
            return self._bundled(name)
        if found is None:
            others = (file.name for file in (self.folder / "decisions").glob("*"))
            near = [e for e in others if _is_misnamed(e, name) and not e.endswith(_SUFFIXES)]
            hint = f"Rename {near[0]} to {name}.yaml." if near else suggest(name, names)
            raise NotFound(f"There is no decision {name!r}. {hint}")
        if name == SYSTEM_ONE:
            raise ConfigError(f"{found}: the name {SYSTEM_ONE!r} is taken; rename the file")
        stamp = file_stamp(found)
        decision = yamlfile.load(found, Decision, **self._context)
        self._loaded[name] = found, stamp, decision
        return decision

    def _load_bundled(self, name: str) -> Decision:
        return yamlfile.load(bundled.FILES[name], Decision, **self._context)

    @cached_property
    def _gate(self) -> Decision:
        return self.restore(gate_definition(THRESHOLDS | self.settings.gate.thresholds))

    def select(self, options: Sequence[str]) -> str:
        """The one decision whose outcome question has this option set."""
        known = {}
        for name in self.decision_names():
            decision = self.decision(name)
            if decision.outcome_question not in decision.options_from and name not in bundled.FILES:
                known[name] = decision.questions[decision.outcome_question].outcomes
        matching = [name for name in known if _option_set(known[name]) == _option_set(options)]
        if len(matching) > 1:
            raise InvalidInput(f"These options fit {' and '.join(matching)}: name the `decision`.")
        if not matching:
            sets = (f"{name} {each[:12]}" for name, each in known.items())
            raise NotFound(
                f"No decision has the options {list(options)[:12]}. "
                f"Known: {'; '.join(sets) or 'none'}."
            )
        return matching[0]

    def adopted(self) -> dict[str, str]:
        """Decision names by the fingerprint that they adopt. A broken file adopts nothing."""
        found = {}
        files: dict[str, Callable[[], Decision]] = {
            name: partial(self.candidate, name) for name in self.file_names()
        }
        for name, load in {**files, **self.promoted()}.items():
            with suppress(ConfigError):
                if fingerprint := load().adopts:
                    found[fingerprint] = name
        return found

    def add_decision(self, name: str, text: str) -> Path:
        file = self.folder / "decisions" / f"{name}.yaml"
        if not re.fullmatch(r"\w[\w-]{0,99}", name):
            raise InvalidInput(f"{name!r} cannot name a decision: use letters, digits, _ and -.")
        if name == SYSTEM_ONE or name in self.decision_names():
            raise InvalidInput(f"The name {name!r} is taken: choose another.")
        try:
            file.parent.mkdir(exist_ok=True)
            file.write_text(text, "utf-8")
        except OSError as error:
            raise ConfigError(f"Cannot write {file}: {error.strerror}.") from None
        return file

    def check_options(self, name: str, options: Sequence[str]) -> None:
        decision = self.decision(name)
        own = decision.questions[decision.outcome_question].outcomes
        if _option_set(own) != _option_set(options):
            raise InvalidInput(f"The decision {name!r} has other options: {own[:12]}.")

    @cached_property
    def private(self) -> Path:
        folder = self.folder / ".adjudge"
        try:
            folder.mkdir(mode=0o700, exist_ok=True)
            if folder.stat().st_mode & 0o077:  # copied, or made by hand
                folder.chmod(0o700)
            if not (folder / ".gitignore").exists():
                (folder / ".gitignore").write_text("*\n")
        except OSError as error:
            raise LedgerError(f"Cannot set up {folder}: {error.strerror}.") from error
        return folder

    def stored_key(self, name: str) -> tuple[str, bool]:
        """A key kept in `.adjudge/NAME.key`, and whether it was made just now."""
        file = self.private / f"{name}.key"
        with FileLock(self.private / "keys.lock"):
            if file.exists() and (key := file.read_text().strip()):
                return key, False
            key = new_secret()
            file.touch(mode=0o600)
            file.write_text(key + "\n")
        return key, True


def _option_set(options: Sequence[str]) -> set[str]:
    return {each for each in options if not is_reserved(each)}  # every decision has those


def find_file(folder: Path, stem: str) -> Path | None:
    files = [file for suffix in _SUFFIXES if (file := folder / f"{stem}{suffix}").exists()]
    if len(files) > 1:
        raise ConfigError(f"Both {files[0]} and {files[1].name} exist: keep one.")
    # Passed over, it would leave its settings, such as `redact`, quietly off.
    for file in () if files else folder.glob("*.*"):
        if _is_misnamed(file.name, stem):
            raise ConfigError(f"{file} is not read under that name: rename it {stem}.yaml.")
    return files[0] if files else None


def _is_misnamed(name: str, stem: str) -> bool:
    return bool(re.fullmatch(rf"{re.escape(stem)}\.ya?ml(\.txt)?", name, re.IGNORECASE))


def file_stamp(file: Path) -> tuple[int, ...]:
    try:
        stat = file.stat()
    except OSError:
        return ()
    return stat.st_mtime_ns, stat.st_size, stat.st_ino
