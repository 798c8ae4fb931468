"""What the gate's ledger shows: the last stop, and the commands that people keep approving."""

import glob
import shlex
from collections import Counter
from collections.abc import Iterator, Sequence
from io import StringIO
from itertools import islice
from pathlib import Path
from typing import Any

from pydantic_core import from_json
from ruamel.yaml import YAML

from adjudge.decisions.bundled import GATE
from adjudge.embedded import Embedded, gating
from adjudge.gate.effects import BENEATH, UNRESOLVED
from adjudge.ledger import listing
from adjudge.ledger.schema import facts_in
from adjudge.project import Project, find_file
from adjudge.records import VerdictFilter

LATEST = 20_000
APPROVALS = 3


def _calls(service: Embedded) -> Iterator[tuple[Any, dict[str, Any]]]:
    """Newest first, with their facts."""
    gating.take_in_spool(service)
    with service.ledger.database.snapshot() as connection:
        for row in islice(listing.to_replay(connection, VerdictFilter(decision=GATE)), LATEST):
            if row["state"]:
                yield row, facts_in(row["extra"])


def last_stop(service: Embedded) -> dict[str, Any] | None:
    # Spooled calls reach the ledger later than the model's, so the order there is not enough.
    stops = ((r, f) for r, f in _calls(service) if from_json(r["body"])["outcome"] != "allow")
    row, facts = max(
        islice(stops, 1000), key=lambda each: each[1].get("at", ""), default=(None, {})
    )
    if row is None:
        return None
    judged = from_json(row["body"])
    found = {
        "call": from_json(row["state"])["call"],
        "at": facts.get("at"),
        "rules": facts.get("rules"),
    }
    found |= {name: facts.get(name) for name in ("reason", "reversibility", "flags", "mode")}
    return (
        found | ({"model": judged["reason"]} if judged["answers"] else {}) | {"verdict": row["id"]}
    )


def suggestions(service: Embedded) -> list[dict[str, Any]]:
    """Exact commands only, and none that the rules know to be irreversible, or a person refused."""
    counts, refused = Counter[tuple[str, ...]](), set()
    for row, facts in _calls(service):
        if row["labels"] is not None:
            commands = [tuple(each) for each in facts.get("asked_about", ())]
            counts.update(commands) if row["outcome"] == "allow" else refused.update(commands)
            if commands == [(from_json(row["state"]).get("tool"),)]:
                counts[("", *commands[0])] = counts.pop(commands[0], 0) + counts[("", *commands[0])]
    known = [each.model_dump(exclude_none=True) for each in service.project.settings.gate.rules]
    found = []
    for words, count in sorted(counts.items(), key=lambda item: (-item[1], item[0])):
        text = shlex.join(map(glob.escape, words))
        rule = {"command": text} if words[0] else {"tool": glob.escape(words[1])}
        is_exact = UNRESOLVED not in text and BENEATH not in text and len(text) < 500
        is_refused = words in refused or words[1:] in refused
        if (
            count >= APPROVALS
            and is_exact
            and not is_refused
            and rule | {"then": "allow"} not in known
        ):
            found.append({"rule": rule | {"then": "allow"}, "approvals": count})
    return found


def add_rules(project: Project, rules: Sequence[dict[str, str]]) -> Path:
    """Keeps the file's comments and layout."""
    file = find_file(project.folder, "adjudge") or project.folder / "adjudge.yaml"
    yaml, text = YAML(pure=True), StringIO()
    yaml.preserve_quotes = True
    before = file.read_text("utf-8-sig") if file.exists() else ""
    document = yaml.load(before) or {}
    if not document:  # nothing but comments
        text.write(before.rstrip() + "\n" if before.strip() else "")
    gate = document.setdefault("gate", {})
    gate["rules"] = gate.get("rules") or []
    gate["rules"].extend(rules)
    yaml.dump(document, text)
    file.write_text(text.getvalue(), "utf-8")
    return file
