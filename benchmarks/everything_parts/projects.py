"""The projects that rows start from. Each is built once, and copied for every row."""

import json
import shutil
from contextlib import contextmanager

import big_ledger
from common import questions, rows, shots, write_decision
from gate import IGNORED

from adjudge import Adjudge

TEAM = {
    "team": {
        "type": "choice",
        "instructions": "Which team should handle this?",
        "criteria": dict.fromkeys(big_ledger.TEAMS),
    }
}
ACCEPT = {"min_probability": 0.8}
SHOTS = 10
TIERS = ("fast", "general", "smart")
REQUIREMENTS = ["Is polite", "Gives a next step", "Must not promise a refund", "Names a date"]


class Projects:
    def __init__(self, scratch, data, seed):
        self.scratch, self.data, self.seed = scratch, data, seed

    def built(self, build, *size):
        folder = self.scratch / "-".join(map(str, [build.__name__, *size]))
        if not folder.exists():
            folder.mkdir()
            build(self, folder, *size)
        return folder

    @contextmanager
    def copy(self, build, *size):
        row = self.scratch / "row"
        folder = shutil.copytree(self.built(build, *size), row / "project")
        (workspace(folder) / ".git").mkdir(parents=True)
        (workspace(folder) / ".gitignore").write_text(IGNORED.replace(" ", "\n"))
        try:
            yield folder
        finally:
            shutil.rmtree(row)


def workspace(folder):
    """Where calls are made from: the repository that an agent would be working in."""
    return folder.with_name("workspace")


def blank(projects, folder):
    """No labels and no verdicts. The ledger exists, so no cold start pays for creating it."""
    write_decision(folder, "team", TEAM, accept=ACCEPT)
    rules = [
        {"when": "state.amount > 500", "then": "legal"},
        {"when": "state.message.contains('refund')", "then": "returns"},
        {"when": "state.amount <= 500", "then": "billing"},
    ]
    write_decision(folder, "ruled", TEAM, accept=ACCEPT, rules=rules)
    steering = {"requirements": REQUIREMENTS, "claims": False, "routes": {t: t for t in TIERS}}
    (folder / "adjudge.yaml").write_text(json.dumps({"steering": steering}))
    with Adjudge(folder) as judge:
        judge.verdicts()


def learned(projects, folder):
    write_decision(folder, "intent", questions(projects.data, "banking77"), accept=ACCEPT)
    taught = shots(rows(projects.data, "banking77", "train"), SHOTS, projects.seed)
    with Adjudge(folder) as judge:
        judge.add_labels(
            "intent", [{"input": e["state"], "expected": e["expected"]} for e in taught]
        )
        judge.learn("intent")


def learned_alone(projects, folder):
    """For reports that name no model: with no other in the ladder, every answer is `learned`'s."""
    shutil.copytree(projects.built(learned), folder, dirs_exist_ok=True)
    asked = questions(projects.data, "banking77")
    write_decision(folder, "intent", asked, accept=ACCEPT, models=["learned"])


def filled(projects, folder, verdicts):
    big_ledger.fill(folder, verdicts)
