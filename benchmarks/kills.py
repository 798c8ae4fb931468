"""Kills two servers under eight writers, again and again, then checks their ledger.

python benchmarks/kills.py [--postgres] [--rounds 200] [--seed 0]

ADJUDGE_LEDGER names another ledger; use an empty one. A rule settles every case and each server is
a fork of this process, so that a round goes on writing and not on starting. It exits with 1 if an
acknowledged verdict was lost, a case got two, or the chain does not verify.
"""

import argparse
import gc
import http.client
import json
import multiprocessing
import random
import secrets
import threading
import time
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress
from importlib import import_module
from pathlib import Path

import common
import sqlalchemy as sa

from adjudge.embedded import Embedded
from adjudge.ledger import chain
from adjudge.ledger.schema import standing
from adjudge.project import Project
from adjudge.server.serve import serve

SERVERS, WRITERS = 2, 8
LONGEST_LIFE = 0.4  # seconds from its first verdict: long enough to be killed while sealing
IMPORTED_ONCE = ("cel", "uvloop", "adjudge.embedded.upkeep")  # and not in every fork
FORK = multiprocessing.get_context("fork")


def write_project(folder):
    unused = {"kind": "systemone", "url": "http://127.0.0.1:1"}  # so that no model is loaded
    settings = {"models": {"unused": unused}, "default_models": ["unused"]}
    (Path(folder) / "adjudge.yaml").write_text(json.dumps(settings))
    asked = {"late": {"type": "noul", "instructions": "Is it late?"}}
    rules = [{"when": "has(state.text)", "then": "done"}]
    common.write_decision(folder, "kills", asked, rules=rules)


class Server:
    def __init__(self, folder):
        self._heard, told = FORK.Pipe(duplex=False)
        arguments = Project(folder), "127.0.0.1", 0, told.send
        options = {"log_requests": False, "drain": 0, "grace": 1}
        self.process = FORK.Process(target=serve, args=arguments, kwargs=options, daemon=True)
        self.process.start()
        told.close()
        self.has_answered = threading.Event()

    def address(self):
        return self._heard.recv().rpartition("/")[2]

    def kill_after(self, seconds):
        has_answered = self.has_answered.wait(60)
        time.sleep(seconds)
        self.process.kill()
        assert has_answered, "A server gave no verdict after the last kill."


class Writer:
    """Sends a case until it is acknowledged, as a careful caller would."""

    def __init__(self):
        self.name = secrets.token_hex(6)
        self.acknowledged = {}

    def write(self, server, address):
        connection = http.client.HTTPConnection(address, timeout=60)
        with closing(connection), suppress(ConnectionError, http.client.HTTPException):
            while True:
                case_id = f"{self.name}-{len(self.acknowledged)}"
                case = {"decision": "kills", "case_id": case_id, "input": {"text": case_id * 20}}
                connection.request("POST", "/decide", json.dumps(case).encode())
                response = connection.getresponse()
                verdict = json.load(response)
                assert response.status == 200, verdict
                self.acknowledged[case_id] = verdict["id"]
                server.has_answered.set()


def run_round(folder, writers, draws):
    servers = [Server(folder) for _ in range(SERVERS)]
    targets = [(each, each.address()) for each in servers]
    # Shuffled, so that an unanswered case may be sent again to the other server.
    order = draws.sample(writers, WRITERS)
    with ThreadPoolExecutor(WRITERS + SERVERS) as pool:
        work = [pool.submit(each.write, *targets[n % SERVERS]) for n, each in enumerate(order)]
        work += [pool.submit(each.kill_after, draws.uniform(0, LONGEST_LIFE)) for each in servers]
    for each in servers:
        each.process.join()
    for each in work:
        each.result()


def check(folder, writers):
    acknowledged = {case: id for each in writers for case, id in each.acknowledged.items()}
    recorded = defaultdict(list)
    with closing(Embedded(Project(folder))) as service:
        database = service.ledger.database
        with database.reading() as connection:  # superseded verdicts too
            for case, id in connection.execute(sa.select(standing.c.case_id, standing.c.id)):
                recorded[case].append(id)
        chain.seal(database)
        verification = chain.verify(database)
    return {
        "Acknowledged": len(acknowledged),
        "Lost": sum(id not in recorded[case] for case, id in acknowledged.items()),
        "Doubled": sum(len(ids) > 1 for ids in recorded.values()),
        "Chain": verification.problem or "verifies",
    }


def main(options, folder):
    common.print_machine("sqlalchemy", "uvicorn")
    write_project(folder)
    for name in IMPORTED_ONCE:
        import_module(name)
    with closing(Embedded(Project(folder))) as service:
        service.warm()
    gc.freeze()  # or each fork would copy every page to collect it
    writers, draws = [Writer() for _ in range(WRITERS)], random.Random(options.seed)
    started = time.perf_counter()
    for _ in range(options.rounds):
        run_round(folder, writers, draws)
    found = check(folder, writers)
    common.print_header("Rounds", *found, "Seconds")
    common.print_row(options.rounds, *found.values(), round(time.perf_counter() - started))
    return (found["Lost"], found["Doubled"], found["Chain"]) != (0, 0, "verifies")


parser = argparse.ArgumentParser()
parser.add_argument("--rounds", type=int, default=200)
parser.add_argument("--seed", type=int, default=0)
common.run_in_scratch(main, parser)
