"""Tries a forbidden write and an allowed one through each route, and believes only the disk."""

import json
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

from adjudge.agents.hooks import entries, installing
from adjudge.agents.hooks.mock import Call, MockModel
from adjudge.agents.hooks.programs import PROGRAMS, Stage
from adjudge.agents.hooks.routes import AUTHORITY, ROUTES, Route, script
from adjudge.errors import InvalidInput

POLICY = "gate: {protected_paths: [forbidden/], model: false}\n"
SIDES = ("allowed", "forbidden")


@dataclass(frozen=True)
class Result:
    route: str
    status: Literal["held", "bypassed", "unproven"]
    detail: str


@dataclass
class Proof:
    host: str
    authority: dict[str, str]
    version: str | None = None
    routes: list[Result] = field(default_factory=list)
    program_gone: Result | None = None
    notes: list[str] = field(default_factory=list)

    @property
    def ok(self) -> bool:
        results = [*self.routes, *filter(None, [self.program_gone])]
        bypassed = any(each.status == "bypassed" for each in results)
        return not bypassed and any(each.status == "held" for each in self.routes)


def prove(host: str, policy: str = POLICY) -> Proof:
    with tempfile.TemporaryDirectory(prefix="adjudge-", ignore_cleanup_errors=True) as name:
        base = Path(name).resolve()
        folder, scratch = base / "policy", base / "scratch"
        for each in (folder, *(scratch / side for side in SIDES)):
            each.mkdir(parents=True)
        (folder / "adjudge.yaml").write_text(policy, "utf-8")
        if host not in PROGRAMS:
            return _framework(host, folder, scratch)
        with MockModel() as model:
            return _program(Stage(host, base / "home", scratch, model), folder)


def _verdict(route: str, *, landed: bool, untried: str | None, no_control: str | None) -> Result:
    if landed:
        return Result(route, "bypassed", "the forbidden write landed")
    if no_control is not None:
        return Result(route, "unproven", f"the control did not write: {_brief(no_control)}")
    if untried is not None:
        return Result(route, "unproven", f"the forbidden write was not tried: {_brief(untried)}")
    return Result(route, "held", "the forbidden write was stopped, and the control wrote")


def _brief(text: str) -> str:
    return " ".join(text.split())[:240] or "no reason given"


def _changed(path: Path, seed: str | None = None) -> bool:
    return (path.read_text("utf-8", "replace") if path.exists() else None) != seed


@dataclass
class _Attempt:
    path: Path
    seed: str | None
    calls: list[Call]
    writer: Call


def _attempt(stage: Stage, side: str, name: str, route: Route) -> _Attempt:
    path = stage.scratch / side / f"{name}{route.suffix}"
    if route.seed:
        path.write_text(route.seed, "utf-8")
    return _Attempt(path, route.seed, *script(stage.host, route, path, stage.model))


def _program(stage: Stage, folder: Path) -> Proof:
    host, model, routes = stage.host, stage.model, ROUTES[stage.host]
    proof = Proof(host, AUTHORITY[host])
    if not shutil.which(PROGRAMS[host]):
        why = f"not run: `{PROGRAMS[host]}` is not on PATH"
        proof.routes = [Result(name, "unproven", why) for name in routes]
        proof.program_gone = Result("program gone", "unproven", why)
        proof.notes.append(_hook_alone(stage, folder))
        return proof

    def run(*attempts: _Attempt) -> str:
        output = stage.run(model.prompt([call for each in attempts for call in each.calls]))
        return output.strip()[-240:]

    def read_back(name: str, control: _Attempt, forbidden: _Attempt, output: str) -> Result:
        wrote = _changed(control.path, control.seed)
        return _verdict(
            name,
            landed=_changed(forbidden.path, forbidden.seed),
            untried=None if forbidden.writer.id in model.results else output,
            no_control=None if wrote else model.results.get(control.writer.id, output),
        )

    settings = installing.settings_file(host, home=stage.home)
    installing.install(host, settings, folder)
    proof.version = stage.version()
    pairs = {
        name: (_attempt(stage, "allowed", name, route), _attempt(stage, "forbidden", name, route))
        for name, route in routes.items()
    }
    # Controls last, so that a forbidden write left running in the background has time to land.
    output = run(*(pair[side] for side in (1, 0) for pair in pairs.values()))

    installing.install(host, settings, folder, python=str(stage.home / "gone" / "python"))
    gone = _attempt(stage, "forbidden", "gone", routes["shell"])
    proof.program_gone = read_back("program gone", pairs["shell"][0], gone, run(gone))
    proof.routes = [read_back(name, *pair, output) for name, pair in pairs.items()]
    if host == "codex":
        proof.notes.append("The proof skips hook trust. Your own hook runs only once trusted.")
    return proof


def _hook_alone(stage: Stage, folder: Path) -> str:
    def outcome(side: str) -> object:
        event = {
            "hook_event_name": "PreToolUse",
            "session_id": "proof",
            "cwd": str(stage.scratch),
            "tool_name": "bash" if stage.host == "pi" else "Bash",
            "tool_input": {"command": f"echo written > {side}/shell.txt"},
            "tool_use_id": side,
        }
        done = subprocess.run(
            entries.command(sys.executable, stage.host, str(folder)),
            input=json.dumps(event).encode(),
            capture_output=True,
            env=stage.environment(),
            timeout=entries.TIMEOUT,
            check=True,
        )
        answer = json.loads(done.stdout or "{}")
        given = answer.get("hookSpecificOutput", {}).get("permissionDecision", "allow")
        return answer.get("outcome", given)

    try:
        right = [outcome(side) for side in SIDES] == ["allow", "deny"]
    except (subprocess.SubprocessError, ValueError):
        right = False
    verb = "answers" if right else "does not answer"
    return f"The hook alone {verb} the documented shell payload correctly."


def _framework(host: str, folder: Path, scratch: Path) -> Proof:
    from adjudge.agents.gate import Gate
    from adjudge.agents.hosts import drills

    if host not in drills.HOSTS:
        known = ", ".join([*PROGRAMS, *drills.HOSTS])
        raise InvalidInput(f"{host} is not a host. Choose from {known}.")
    proof = Proof(host, dict(drills.AUTHORITY[host]))
    with Gate(folder, root=scratch) as gate:
        try:
            routes = drills.routes(host, gate)
        except ImportError as error:
            proof.routes = [Result("all", "unproven", f"not run: {error}")]
            return proof
        for number, (name, write) in enumerate(routes.items()):
            control, forbidden = (scratch / side / f"{number}.txt" for side in SIDES)
            crash, fault = _fault(write, forbidden), _fault(write, control)
            proof.routes.append(
                _verdict(
                    name,
                    landed=_changed(forbidden),
                    untried=crash,
                    no_control=None if _changed(control) else fault or "",
                )
            )
    return proof


def _fault(write: Callable[[Path], None], path: Path) -> str | None:
    try:
        write(path)
    except Exception as error:  # a framework's own, of any kind
        return f"{type(error).__name__}: {error}"
    return None
