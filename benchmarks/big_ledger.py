"""The console and the ledger's commands on a large ledger of scripted verdicts.

python benchmarks/big_ledger.py FOLDER [--verdicts 1000000]

FOLDER is filled once and can be reused. A million verdicts take about 2.5 GB.
"""

import argparse
import json
import multiprocessing
import os
import random
import subprocess
import tempfile
import time
from contextlib import closing
from pathlib import Path
from statistics import median

import httpx
from common import ADJUDGE, print_header, print_machine, print_row, serving, write_decision

from adjudge.embedded import Embedded
from adjudge.ledger import chain
from adjudge.ledger.recording import CaseKey, Draft
from adjudge.project import Project
from adjudge.records import Attempt, Judgement, LabelRequest

TEAMS = ["billing", "technical", "sales", "shipping", "returns", "accounts", "legal"]
ASKED = {"team": {"type": "choice", "criteria": TEAMS}}
SETTINGS = {"models": ["local"], "accept": {"min_probability": 0.8}}
WORDS = "my order invoice was late charged twice app crashes please help since monday".split()  # noqa: SIM905
PAGES = {
    "The queue": "/console/queue?decision=main",
    "The decision page": "/console/decisions/main",
    "All decisions": "/",
    "Ledger, unfiltered": "/console/ledger",
    "By decision, outcome, model and date": (
        "/console/ledger?decision=main&outcome=sales&model=learned&since=2020-01-01"
    ),
    "Overridden": "/console/ledger?decision=main&overridden=true",
    "Two common filters that never meet": "/console/ledger?outcome=needs_review&model=learned",
    "A search with matches": "/console/ledger?search=crashes+since",
    "A search with none, to its first pause": "/console/ledger?search=zebra",
}


def fill(folder, count):
    """Nine in ten verdicts are of one decision, a fifth are queued, and 1 in 400 is labelled."""
    lot = random.Random(0)
    for name in ("main", "side"):
        write_decision(folder, name, ASKED, **SETTINGS)
    with closing(Embedded(Project(folder))) as service:
        decision = service.project.decision("main")
        judgements = [scripted(decision, lot) for _ in range(1000)]
        for start in range(0, count, 2000):
            drafts = []
            for n in range(start, start + 2000):
                judged, name = lot.choice(judgements), "main" if n % 10 else "side"
                state = {"message": " ".join(lot.choices(WORDS, k=25))}
                key = CaseKey(name, f"case-{n}", service.ledger.keyed_hash(n))
                drafts.append(
                    Draft(key, judged, state, owner="benchmark", waits=not judged.accepted)
                )
            verdicts = service.ledger.record(drafts)
            for each in verdicts[:5]:
                team = each.chosen if lot.random() < 0.8 else lot.choice(TEAMS)
                service.label(each.id, LabelRequest(answers={"team": team}))
            chain.seal(service.ledger.database)


def scripted(decision, lot):
    weights = [lot.random() ** 40 + 1e-9 for _ in TEAMS]
    answer = decision.questions["team"].answer([each / sum(weights) for each in weights])
    accepted = lot.random() < 0.8
    model = "learned" if accepted else "local"
    return Judgement(
        version=decision.version,
        basis="scripted",
        outcome=answer.top if accepted else "needs_review",
        accepted=accepted,
        chosen=answer.top,
        scores=answer.distribution,
        answers={"team": answer},
        sureness=answer.sureness,
        model=model,
        reason="Scripted.",
        attempts=[Attempt(model=model, version="scripted", questions=["team"], ms=lot.random())],
    )


def time_pages(folder):
    os.environ["ADJUDGE_ADMIN_KEY"] = "benchmark"
    with serving(folder) as url, httpx.Client(base_url=url, timeout=60) as browser:
        browser.get("/?key=benchmark")
        print_header("Page", "Median ms", "First ms")
        for name, path in PAGES.items():
            times = [browser.get(path).raise_for_status().elapsed.total_seconds() for _ in range(9)]
            print_row(name, f"{median(times) * 1000:.0f}", f"{times[0] * 1000:.0f}")


def time_commands(folder):
    print_header("ledger ...", "Seconds", "Peak MB")
    with tempfile.TemporaryDirectory() as out:
        commands = [["verify"], *(["export", f"{out}/all.{kind}"] for kind in ("csv", "parquet"))]
        for command in [*commands, ["backup", f"{out}/copy"], ["erase", "case-1999", "--yes"]]:
            started = time.perf_counter()
            quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
            process = subprocess.Popen([*ADJUDGE, "ledger", *command, "--dir", folder], **quiet)
            _, status, usage = os.wait4(process.pid, 0)
            assert status == 0, command
            name = " ".join(command).replace(f"{out}/", "")
            print_row(name, f"{time.perf_counter() - started:.1f}", usage.ru_maxrss // 1024)


def time_replay(folder):
    """The decision `side` has a tenth of the verdicts."""
    rules = [
        {"when": "state.message.startsWith('my invoice')", "then": "billing"},
        {"when": "answers.team.probabilities.legal > 0.3", "then": "needs_review"},
    ]
    write_decision(folder, "side", ASKED, rules=rules, **SETTINGS)
    started = time.perf_counter()
    command = [*ADJUDGE, "replay", "side", "--json", "--dir", folder]
    found = json.loads(subprocess.run(command, capture_output=True, check=True).stdout)
    counts = {name: found[name] for name in ("replayed", "changed", "models_asked")}
    print(f"replay: {time.perf_counter() - started:.1f} s", counts)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--verdicts", type=int, default=1_000_000)
    parser.add_argument("--only", choices=["fill", "pages", "replay", "commands"])
    arguments = parser.parse_args()
    print_machine("adjudge")
    if not arguments.folder.exists():
        arguments.folder.mkdir()
        # Apart, as a child's peak memory would start from this process's.
        filling = multiprocessing.Process(target=fill, args=(arguments.folder, arguments.verdicts))
        filling.start()
        filling.join()
    for name, part in {
        "pages": time_pages,
        "replay": time_replay,
        "commands": time_commands,
    }.items():
        if arguments.only in (None, name):
            part(arguments.folder)
