import json
import os
import re
import shutil
import sqlite3
import subprocess
import sys
import time
from contextlib import closing, contextmanager
from pathlib import Path

import httpx
import psycopg
import pytest
from hypothesis import settings
from postgres import INSTALL, PROGRAMS, Cluster
from reference.inputs import RECORDED, write_tiny_model
from upstreams import Stub

from adjudge import Adjudge, LabelledCase
from adjudge.agents.steering import Steering
from adjudge.models.base import Reply
from adjudge.models.local import LocalModel

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")

ROOT = Path(__file__).parent.parent
EXAMPLE = ROOT / "examples" / "support"
SMOL = "HuggingFaceTB/SmolLM2-135M-Instruct"
LEDGERS = ["sqlite", "postgres"]
ADMIN_KEY = "admin-key-for-tests"
ADMIN = {"Authorization": f"Bearer {ADMIN_KEY}"}

os.environ["HF_HUB_DISABLE_TELEMETRY"] = "1"
for name in ("ADJUDGE_DIR", "ADJUDGE_API_KEY", "ADJUDGE_ADMIN_KEY", "ADJUDGE_LEDGER"):
    os.environ.pop(name, None)

TICKET = """\
owner: support-leads
requires: [message]
state: [subject, message]
questions:
  team:
    type: choice
    instructions: Which team should handle `message`?
    criteria: {billing: Payments and refunds, technical: Bugs and outages, sales: Prices and plans}
  legal: {type: noul, instructions: "Does the customer threaten legal action?"}
rules:
  - {when: "has(state.refund) && state.refund > 500", then: needs_review}
  - {when: "answers.legal.noul > 0.7", then: legal_team}
  - {when: "has(state.blocked) && state.blocked", then: reject}
outcome: team
accept: {min_probability: 0.9}
audit_rate: 0
"""


def write_decision(folder, text, name="ticket"):
    (folder / "decisions").mkdir(parents=True, exist_ok=True)
    (folder / "decisions" / f"{name}.yaml").write_text(text, "utf-8")


def write_settings(folder, **settings):
    (folder / "adjudge.yaml").write_text(json.dumps(settings))  # JSON is YAML


def labelled(rows):
    return [LabelledCase(input=message, expected={"team": team}) for message, team in rows]


def copy_example(folder):
    shutil.copytree(EXAMPLE, folder, ignore=shutil.ignore_patterns(".adjudge"), dirs_exist_ok=True)
    return folder


def damage(file):
    """Without changing its size."""
    data = bytearray(file.read_bytes())
    data[len(data) // 2] ^= 0x40
    file.write_bytes(data)


def need_program(name, install, path=None):
    if not shutil.which(name, path=path):
        (pytest.fail if os.environ.get("CI") else pytest.skip)(f"needs {name}: {install}")


def eventually(holds, seconds=90):
    deadline = time.monotonic() + seconds
    while not (found := holds()):
        assert time.monotonic() < deadline
        time.sleep(0.05)
    return found


def adjudge(*arguments, env=None, **options):
    return subprocess.run(
        [sys.executable, "-m", "adjudge", *map(str, arguments)],
        capture_output=True,
        text=True,
        env=os.environ | (env or {}),
        timeout=600,
        **options,
    )


@contextmanager
def serving(folder, *arguments, command=(sys.executable, "-m", "adjudge"), stderr=None, **env):
    """A real server on a free loopback port, and a client for it."""
    process = subprocess.Popen(
        [*command, "serve", "--dir", str(folder), "--port", "0", *arguments],
        stdout=subprocess.PIPE,
        stderr=stderr,
        text=True,
        env=os.environ | {"ADJUDGE_ADMIN_KEY": ADMIN_KEY} | env,
        start_new_session=True,
    )
    try:
        port = re.search(r":(\d+)$", process.stdout.readline())[1]
        with httpx.Client(base_url=f"http://127.0.0.1:{port}", timeout=120) as client:
            client.url, client.process = f"http://127.0.0.1:{port}", process
            yield client
    finally:
        if process.poll() is None:
            os.killpg(process.pid, 15)
        process.communicate(timeout=60)


@pytest.fixture(scope="session")
def server(tmp_path_factory):
    folder = copy_example(tmp_path_factory.mktemp("example"))
    with serving(folder) as client:
        client.folder = folder
        yield client


@pytest.fixture(scope="session")
def cluster():
    need_program("initdb", INSTALL, PROGRAMS)
    with closing(Cluster("fsync=off")) as running:
        yield running


@pytest.fixture
def postgres(cluster):
    """The URL of an empty database."""
    return cluster.new_database()


@pytest.fixture
def each_ledger(request, monkeypatch):
    if request.param == "postgres":
        monkeypatch.setenv("ADJUDGE_LEDGER", request.getfixturevalue("postgres"))
    return request.param


def pytest_generate_tests(metafunc):
    if "each_ledger" in metafunc.fixturenames:
        kinds = ["sqlite"] if metafunc.definition.get_closest_marker("sqlite") else LEDGERS
        metafunc.parametrize("each_ledger", kinds, indirect=True)


@pytest.fixture
def judge(tmp_path):
    write_decision(tmp_path, TICKET)
    with Adjudge(tmp_path) as opened:
        yield opened


@pytest.fixture
def steering(tmp_path):
    with Steering(tmp_path) as opened:
        yield opened


@pytest.fixture
def stub():
    started = []

    def start(reply, gets=None):
        started.append(Stub(reply, gets))
        return started[-1]

    yield start
    for each in started:
        each.close()


@pytest.fixture
def sql(tmp_path):
    """An SQL editor, on the ledger of `judge`."""
    with closing(sql_editor(tmp_path)) as opened:
        yield opened


def sql_editor(folder):
    if url := os.environ.get("ADJUDGE_LEDGER"):
        return psycopg.connect(url, autocommit=True)
    (folder / ".adjudge").mkdir(exist_ok=True)
    return sqlite3.connect(folder / ".adjudge/ledger.db", isolation_level=None)


REFUSED = (sqlite3.IntegrityError, psycopg.IntegrityError)


class Script(dict):
    """Probabilities by question id, to force a branch. `asked` holds the queries."""

    def __init__(self):
        super().__init__(team=[0.95, 0.03, 0.02], legal=[0.99, 0.01])
        self.asked = []
        self.version = "1"
        self.error = None

    def answer(self, queries):
        self.asked += queries
        if self.error:
            return [Reply(error=self.error) for _ in queries]
        return [
            Reply(
                {
                    k: each.answer(self[k][: len(each.outcomes)])
                    for k, each in query.questions.items()
                },
                self.version,
            )
            for query in queries
        ]


@pytest.fixture
def script(monkeypatch):
    scripted = Script()
    monkeypatch.setattr(LocalModel, "answer", lambda _, queries: scripted.answer(queries))
    monkeypatch.setattr(LocalModel, "version", lambda *_: scripted.version)
    return scripted


@pytest.fixture(scope="session")
def recorded():
    return json.loads(RECORDED.read_text())


@pytest.fixture
def tiny_model(recorded, tmp_path, monkeypatch):
    monkeypatch.setenv("ADJUDGE_CACHE", str(tmp_path / "cache"))

    def write(name="tiny", family="bert", **config):
        model = recorded["families"][family]
        write_tiny_model(tmp_path / name, model["config"] | config, model["shapes"])
        return tmp_path / name

    return write
