"""`doctor`: checks a project's set-up, without changing or downloading anything."""

from collections.abc import Callable, Iterator
from contextlib import closing, suppress
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import typer

from adjudge.cli.output import AsJson, Dir, say, say_json
from adjudge.errors import AdjudgeError

if TYPE_CHECKING:
    from adjudge.models.local import LocalModel
    from adjudge.models.upstreams.base import Upstream
    from adjudge.project import Project


def doctor(folder: Dir = None, as_json: AsJson = False) -> None:
    """Check the settings, decisions, ledger and models. Each upstream gets one test question.

    It also lints the questions. See docs/evaluation.md#the-lint.
    """
    checks = list(_checks(folder))
    healthy = all(check["ok"] for check in checks)
    if as_json:
        say_json({"ok": healthy, "checks": checks})
    else:
        for check in checks:
            say(f"{'ok  ' if check['ok'] else 'FAIL'}  {check['name']}: {check['detail']}")
            for warning in check.get("warnings", ()):
                say(f"warn    {warning}")
    if not healthy:
        raise typer.Exit(1)


def _checks(folder: Path | None) -> Iterator[dict[str, Any]]:
    from adjudge.agents.hooks.installing import installed
    from adjudge.models.base import Unmetered
    from adjudge.models.registry import Registry
    from adjudge.models.settings import LOCAL
    from adjudge.project import Project

    yield (first := _check("project", lambda: str(Project(folder).folder)))
    if not first["ok"]:
        return
    project = Project(folder)
    with closing(Registry(project.settings.models, Unmetered())) as models:
        for name in project.file_names():
            check = _check(f"decision {name}", partial(_decision, project, name))
            yield check | {
                "warnings": _lint(project, name, models.behind(LOCAL)) if check["ok"] else []
            }
        yield _check("ledger", partial(_ledger, project))
        for name, model in models.local.items():
            yield _check(f"model {name}", partial(_model, model))
        for name, upstream in models.upstreams.items():
            yield _check(f"model {name}", partial(_upstream, upstream))
    for host, file, problem in installed():
        yield {"name": f"hook {host}", "ok": not problem, "detail": problem or file}


def _check(name: str, describe: Callable[[], str]) -> dict[str, Any]:
    try:
        return {"name": name, "ok": True, "detail": describe()}
    except AdjudgeError as error:
        return {"name": name, "ok": False, "detail": str(error)}


def _decision(project: "Project", name: str) -> str:
    decision = project.decision(name)
    return f"version {decision.version}, owned by {decision.owner}"


def _lint(project: "Project", name: str, local: "LocalModel") -> list[str]:
    from adjudge.evaluation.lint import lint
    from adjudge.models.engine.files import find_cached

    embed = None
    with suppress(AdjudgeError):  # the model's own check reports it
        embed = local.embedder.embed if find_cached(local.settings.embedder) else None
    return list(lint(project.candidate(name), embed))


def _ledger(project: "Project") -> str:
    from adjudge.ledger import releases
    from adjudge.ledger.opening import FILE, open_database

    if not project.ledger_url and not (project.folder / ".adjudge" / FILE).exists():
        return "none yet; the first verdict creates it"
    with closing(open_database(project.private, project.ledger_url)) as database:
        database.check()
        with database.reading() as connection:
            promoted = releases.promoted(connection)
    serving = "".join(f"; {name} serves the promoted version {v}" for name, v in promoted.items())
    return f"{database.name} is sound and writable{serving}"


def _model(model: "LocalModel") -> str:
    from adjudge.models.engine.files import find_cached

    for source in (model.settings.model, model.settings.embedder):
        if not find_cached(source):
            return f"{source} is not downloaded yet; `serve` or the first question fetches it"
    model.warm()
    return f"answers, as {model.version()}"


def _upstream(upstream: "Upstream") -> str:
    reply = upstream.try_out()
    how = f"numbers {reply.numbers}, format {reply.format}"
    return " ".join(
        [f"answers as {reply.version} in {reply.ms:.0f} ms ({how}).", *reply.doubts.values()]
    )
