"""`init` and `serve`."""

import os
from importlib.resources import files
from pathlib import Path
from typing import Annotated

import typer

from adjudge.cli.output import AsJson, Dir, dir_flag, say, say_json
from adjudge.errors import InvalidInput

_SETTINGS = """\
# Every setting is optional. These are the defaults.
# models:
#   local: {model: MoritzLaurer/deberta-v3-base-zeroshot-v2.0}  # a Hub id or a folder
# default_models: [learned, local]
# record: true  # false keeps the states sent to /v1/systemone out of the ledger
"""


def init(
    recipe: Annotated[str, typer.Option(help="The bundled decision to start from.")] = "ticket",
    folder: Dir = None,
    as_json: AsJson = False,
) -> None:
    """Start a project. Files that exist are left as they are."""
    from adjudge.content import suggest

    bundled = files("adjudge.decisions").joinpath("recipes").iterdir()
    recipes = {each.name.removesuffix(".yaml"): each for each in bundled}
    if recipe not in recipes:
        raise InvalidInput(f"There is no recipe {recipe!r}. {suggest(recipe, recipes)}")
    root = folder or Path(os.environ.get("ADJUDGE_DIR") or ".")
    wanted = {
        root / "adjudge.yaml": _SETTINGS,
        root / "decisions" / f"{recipe}.yaml": recipes[recipe].read_text("utf-8"),
    }
    created = [str(path) for path, text in wanted.items() if _create(path, text)]
    if as_json:
        return say_json({"created": created})
    for path in wanted:
        say(f"{'Created' if str(path) in created else 'Kept'} {path}")
    say(f"Next: adjudge serve{dir_flag(folder)}")


def _create(path: Path, text: str) -> bool:
    if path.exists() or path.with_suffix(".yml").exists():
        return False
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text, "utf-8")
    except OSError as error:
        raise InvalidInput(f"Cannot write {path}: {error.strerror}.") from None
    return True


def serve(
    host: Annotated[str, typer.Option(help="Off loopback, every call needs a key.")] = "127.0.0.1",
    port: Annotated[int, typer.Option(min=0, max=65535, help="0 picks a free one.")] = 8700,
    folder: Dir = None,
) -> None:
    """Serve the project over HTTP."""
    from adjudge.project import Project

    project = Project(folder)
    from adjudge.server.serve import serve

    serve(project, host, port, say)
