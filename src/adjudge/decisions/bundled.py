"""Decisions that Adjudge's own controls use. A project's file of the same name replaces one."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from ruamel.yaml import YAML

GATE = "tool-gate"
FOLDER = Path(__file__).with_name("controls")
FILES = {file.stem: file for file in FOLDER.glob("*.yaml")}


def gate_definition(thresholds: Mapping[str, float]) -> dict[str, Any]:
    """Each question asks about a hazard, which is present at p >= t and absent at p <= 1 - t."""
    definition: dict[str, Any] = YAML(typ="base", pure=True).load(FILES[GATE])

    def hazard(name: str) -> str:
        is_score = definition["questions"][name]["type"] == "score"
        return f"answers.{name}." + ("probabilities['2']" if is_score else "noul")

    rules = [{"when": f"{hazard(n)} >= {t:.6f}", "then": "deny"} for n, t in thresholds.items()]
    unclear = ((hazard(name), 1 - t) for name, t in thresholds.items())
    rules += [{"when": f"{each} > {low:.6f}", "then": "needs_review"} for each, low in unclear]
    return definition | {"rules": definition["rules"] + rules}
