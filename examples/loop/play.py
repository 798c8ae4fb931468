"""Plays the whole loop in a temporary folder: export, learn, audit, certify, drift, withdraw.

python examples/loop/play.py
"""

import contextlib
import csv
import shlex
import subprocess
import sys
import tempfile
from pathlib import Path

from tickets import tickets

from adjudge import Adjudge


def run(command):
    print(f"$ {command}", flush=True)
    subprocess.run([sys.executable, "-m", *shlex.split(command)], check=True)


def write_csv(name, rows):
    with Path(name).open("w", encoding="utf-8", newline="") as file:
        table = csv.DictWriter(file, rows[0])
        table.writeheader()
        table.writerows(rows)


def from_export_to_certificate(export):
    """Half of the export was routed by hand, and its assignee was filled in afterwards."""
    write_csv(
        "export.csv",
        [
            {"ID": n, "Message": message}
            | (
                {"Team": team, "Assignee": f"{team}-desk"}
                if n % 2
                else {"Team": "", "Assignee": ""}
            )
            for n, (message, team) in enumerate(export)
        ],
    )
    run("adjudge init --from export.csv --label Team")
    run("adjudge label team export.csv")
    run("adjudge learn team")
    run("adjudge sample team export.csv -n 150")
    truth = dict(export)
    with Path("team-audits.csv").open(encoding="utf-8-sig", newline="") as file:
        answered = [row | {"team": truth[row["Message"]]} for row in csv.DictReader(file)]
    write_csv("team-audits.csv", answered)  # in place of a person and a spreadsheet
    run("adjudge label team team-audits.csv")
    run("adjudge learn team")


def watch(traffic):
    with Adjudge() as judge:
        print("\n# New tickets")
        for message in ("The radiators in my flat are cold.", "Who won the match last night?"):
            verdict = judge.decide("team", message)
            print(f"{message} -> {verdict.outcome}. {verdict.reason}")
        print("\n# The office moves neighbour disputes to the tenancy team, and tells no model")
        for count, (message, team) in enumerate(traffic * 100, 1):
            verdict = judge.decide("team", message)
            if verdict.audit:
                judge.label(verdict.id, {"team": "tenancy" if team == "neighbours" else team})
                if not (status := judge.status("team")).certified:
                    print(f"After {count:,} tickets: {status.reason}")
                    break


with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
    from_export_to_certificate(tickets()[:600])
    watch(tickets()[600:])
