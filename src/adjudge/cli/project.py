"""`init` and `serve`."""

import os
import shlex
from importlib.resources import files
from pathlib import Path
from typing import Annotated

import typer

from adjudge.cli.output import AsJson, Dir, Renames, dir_flag, say, say_json
from adjudge.errors import InvalidInput

_SETTINGS = """\
# Every setting is optional. These are the defaults.
# models:
#   local: {model: MoritzLaurer/deberta-v3-base-zeroshot-v2.0}  # a Hub id or a folder
# default_models: [learned, local]
# record: true  # false keeps the states sent to /v1/systemone out of the ledger
"""
_IN_FRONT_OF_JEV = """\
# Whatever `learned` cannot vouch for goes to Jev. `adjudge adopt` lists what it could learn.
models:
  jev:
    kind: systemone
    url: https://api.typesafe.ai
    key_env: TYPESAFE_API_KEY
    price: {input: 0.042}  # dollars for a million tokens
    # daily_budget: 20
default_models: [learned, jev]
"""


def init(
    recipe: Annotated[
        str, typer.Option(help="A recipe to start from, or a bundled control to edit.")
    ] = "ticket",
    source: Annotated[
        Path | None, typer.Option("--from", help="Draft a decision from this labelled export.")
    ] = None,
    label: Annotated[str | None, typer.Option(help="The export's column of labels.")] = None,
    name: Annotated[
        str | None, typer.Option(help="The drafted decision's. Default: that column's name.")
    ] = None,
    from_jev: Annotated[
        bool, typer.Option("--from-jev", help="Stand in front of hosted Jev.")
    ] = False,
    comparison: Annotated[
        bool, typer.Option("--comparison", help="Write a ready compare.yaml, and nothing else.")
    ] = False,
    renames: Renames = None,
    folder: Dir = None,
    as_json: AsJson = False,
) -> None:
    """Start a project. Files that exist are left as they are.

    See docs/recipes.md.
    """
    root = folder or Path(os.environ.get("ADJUDGE_DIR") or ".")
    if from_jev:
        if source or label or name:
            raise InvalidInput("Run --from-jev on its own first, then --from.")
        return _init_from_jev(root, dir_flag(folder), as_json)
    if source and label:
        return _init_from(root, source, label, name, renames or [], dir_flag(folder), as_json)
    if source or label or name:
        raise InvalidInput("--from FILE and --label COLUMN go together.")
    wanted = {root / "adjudge.yaml": _SETTINGS} | _recipe_files(root, recipe)
    cases = root / "cases" / f"{recipe}.jsonl"
    if comparison:
        ready = files("adjudge").joinpath("evaluation", "ready.yaml")
        wanted = {root / "compare.yaml": ready.read_text("utf-8")}
    created = [str(path) for path, text in wanted.items() if _create(path, text)]
    if as_json:
        return say_json({"created": created})
    for path in wanted:
        note = " (model-labelled: replace them with your own)" if path == cases else ""
        say(f"Created {path}{note}" if str(path) in created else f"Kept {path}")
    if comparison:
        say(f"Next: adjudge compare NAME FILE{dir_flag(folder)}")
    elif cases in wanted:
        say(f"Next: adjudge {shlex.join(['eval', recipe, str(cases)])}{dir_flag(folder)}")
        say(f"Then: adjudge serve{dir_flag(folder)}")
    else:
        say("It replaces the bundled control in this project.")
        say(f"Next: edit it, and run: adjudge doctor{dir_flag(folder)}")


def _recipe_files(root: Path, recipe: str) -> dict[Path, str]:
    """A recipe and its cases, or a bundled control, which has none."""
    from adjudge.decisions import bundled

    recipes = {file.stem: file for file in bundled.FOLDER.with_name("recipes").glob("*.yaml")}
    # The gate's file lacks its rules, so a copy of it would judge without them.
    controls = {name: file for name, file in bundled.FILES.items() if name != bundled.GATE}
    if recipe == bundled.GATE:
        raise InvalidInput(
            f"There is no recipe {recipe!r}: its rules are generated. Set `gate` in adjudge.yaml."
        )
    if not (file := (recipes | controls).get(recipe)):
        raise InvalidInput(
            f"There is no recipe {recipe!r}. Recipes: {', '.join(sorted(recipes))}. "
            f"Controls: {', '.join(sorted(controls))}."
        )
    sources = {root / "decisions" / file.name: file}
    if recipe in recipes:
        sources[root / "cases" / f"{recipe}.jsonl"] = file.with_suffix(".jsonl")
    return {path: source.read_text("utf-8") for path, source in sources.items()}


def _init_from_jev(root: Path, dir_option: str, as_json: bool) -> None:
    file = root / "adjudge.yaml"
    if not _create(file, _IN_FRONT_OF_JEV):
        raise InvalidInput(f"{root} has its settings already. Add these:\n\n{_IN_FRONT_OF_JEV}")
    if as_json:
        return say_json({"created": [str(file)]})
    say(f"Created {file}")
    say(f"Next: set TYPESAFE_API_KEY, and run: adjudge serve{dir_option}")
    say("Then give your programs TYPESAFE_BASE_URL=http://127.0.0.1:8700")


def _init_from(
    root: Path,
    source: Path,
    label: str,
    name: str | None,
    renames: list[str],
    dir_option: str,
    as_json: bool,
) -> None:
    from adjudge.casefiles.cases import parse_renames
    from adjudge.casefiles.reading import Columns, read_cases
    from adjudge.decisions.drafting import draft, question_name
    from adjudge.project import Project

    question = question_name(label)
    columns = Columns([question], (), parse_renames(renames) | {label: question}, keeps_names=True)
    rows = [row for row in read_cases(source, columns) if not row.error]
    drafted = draft(question, [row.state for row in rows], [r.labels.get(question) for r in rows])
    _create(root / "adjudge.yaml", _SETTINGS)
    file = Project(root).add_decision(name or question, drafted.text)
    if as_json:
        found = {"left_out": drafted.left_out, "misspelt": drafted.misspelt}
        return say_json({"decision": file.stem, "created": [str(file)]} | found)
    say(f"Created {root / 'decisions' / file.name}")
    for path, why in drafted.left_out.items():
        say(f"Left out of `state`: {path!r}, as {why}.")
    for text, count in drafted.misspelt.items():
        say(f"Not made an option: {text!r} ({count}), which looks like a misspelling.")
    maps = [part for each in renames for part in ("--map", each)]
    say(f"Next: adjudge label {shlex.join([file.stem, str(source), *maps])}{dir_option}")


def _create(path: Path, text: str) -> bool:
    if path.exists() or (path.suffix == ".yaml" and path.with_suffix(".yml").exists()):
        return False
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text, "utf-8")
    except OSError as error:
        raise InvalidInput(f"Cannot write {path}: {error.strerror}.") from None
    return True


def serve(
    host: Annotated[str, typer.Option(help="Off loopback, every call needs a key.")] = "127.0.0.1",
    port: Annotated[
        int, typer.Option(min=0, max=65535, help="To listen on. 0 picks a free one.")
    ] = 8700,
    log_requests: Annotated[
        bool, typer.Option("--log-requests", help="Log a line for each request.")
    ] = False,
    drain: Annotated[
        int,
        typer.Option(
            min=0,
            max=3600,
            help="Seconds to go on serving after a stop signal, with /readyz failing.",
        ),
    ] = 0,
    grace: Annotated[
        int, typer.Option(min=1, max=3600, help="Seconds more for requests to finish.")
    ] = 20,
    folder: Dir = None,
) -> None:
    """Serve the project over HTTP.

    It first fetches any missing models. See docs/deployment.md.
    """
    from adjudge.project import Project

    project = Project(folder)
    from adjudge.server.serve import serve

    serve(project, host, port, say, log_requests=log_requests, drain=drain, grace=grace)
    # The ledger is closed. A refit may still be in native code, which Python's exit would crash.
    os._exit(0)
