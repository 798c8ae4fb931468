"""How many verdicts a second one ledger takes, sealed, with no model in the way.

python benchmarks/shared_ledger.py [--seconds 4]

It starts its own PostgreSQL, with that program's default settings.
"""

import argparse
import multiprocessing
import os
import random
import sys
import tempfile
import time
from contextlib import closing
from pathlib import Path

from big_ledger import ASKED, SETTINGS, WORDS, scripted
from common import print_header, print_machine, print_row, write_decision

from adjudge.embedded import Embedded
from adjudge.ledger.recording import CaseKey, Draft
from adjudge.project import Project

sys.path.append(str(Path(__file__).parent.parent / "tests"))
from postgres import Cluster

WRITERS, SIZES = (1, 2, 8), (1, 32, 256)


def write(folder, size, seconds, start, rates):
    lot, count = random.Random(os.getpid()), 0
    with closing(Embedded(Project(folder))) as service:
        judgements = [scripted(service.project.decision("main"), lot) for _ in range(100)]
        state = {"message": " ".join(lot.choices(WORDS, k=25))}
        start.wait()
        started = time.perf_counter()
        while time.perf_counter() < started + seconds:
            keys = (CaseKey("main", f"{os.getpid()}-{count + n}", "0" * 32) for n in range(size))
            service.ledger.record([Draft(key, lot.choice(judgements), state) for key in keys])
            count += size
    rates.put(count / (time.perf_counter() - started))  # closing has sealed the rest


def rate(writers, size, seconds):
    context = multiprocessing.get_context("fork")
    start, rates = context.Barrier(writers), context.Queue()
    with tempfile.TemporaryDirectory() as folder:
        write_decision(folder, "main", ASKED, **SETTINGS)
        given = (folder, size, seconds, start, rates)
        processes = [context.Process(target=write, args=given) for _ in range(writers)]
        for each in processes:
            each.start()
        for each in processes:
            each.join()
    failed = sum(bool(each.exitcode) for each in processes)
    return f"{failed} failed" if failed else f"{sum(rates.get() for _ in processes):,.0f}"


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seconds", type=float, default=4)
    seconds = parser.parse_args().seconds
    print_machine("psycopg", "sqlalchemy")
    print_header("Ledger", "Processes", *(f"{size} to a commit" for size in SIZES))
    with closing(Cluster()) as cluster:
        for kind in ("SQLite", "PostgreSQL"):
            for writers in WRITERS:
                cells = []
                for size in SIZES:
                    os.environ["ADJUDGE_LEDGER"] = (
                        "" if kind == "SQLite" else cluster.new_database()
                    )
                    cells.append(rate(writers, size, seconds))
                print_row(kind, writers, *cells)
