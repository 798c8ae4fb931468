"""Kills, a full disk, a locked ledger, damaged model files, and generated requests."""

import asyncio
import itertools
import resource
import subprocess
import sys
from contextlib import closing, contextmanager

import pytest
from conftest import (
    ADMIN,
    ROOT,
    TICKET,
    damage,
    eventually,
    serving,
    write_decision,
    write_settings,
)
from tickets import REQUESTS, tickets

from adjudge import Adjudge, LabelledCase, ModelError
from adjudge.embedded import Embedded
from adjudge.ledger import chain
from adjudge.models.engine.encoders import Embedder
from adjudge.models.engine.runtime import PORTABLE
from adjudge.project import Project
from adjudge.server import health

numbers = itertools.count()


def benchmark(name, *arguments):
    command = [sys.executable, ROOT / "benchmarks" / name, *arguments]
    done = subprocess.run(command, capture_output=True, text=True, timeout=600)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def test_kills_lose_and_double_nothing(each_ledger):
    assert "| 0 | 0 | verifies |" in benchmark("kills.py", "--rounds=3")


def test_generated_requests_meet_no_server_error():
    assert " passed" in benchmark("fuzz.py", "--examples=8", "--phases=fuzzing")


def write_ruled_project(folder):
    write_decision(folder, TICKET)
    unused = {"kind": "systemone", "url": "http://127.0.0.1:1"}  # so that no model is loaded
    write_settings(folder, models={"unused": unused}, default_models=["unused"])


def decide(server):
    case = {"input": {"message": "Hi " * 500, "blocked": True}, "case_id": next(numbers)}
    return server.post("/decide", json=case | {"decision": "ticket"})


def assert_refuses_then_recovers(server, folder, fault, cause):
    replies = [decide(server)]
    with fault:
        while replies[-1].status_code == 200:
            replies.append(decide(server))
        assert replies[-1].json()["detail"]["error_type"] == "ledger_error"
        assert (replies[-1].status_code, cause in replies[-1].text) == (503, True)
        unready = eventually(lambda: server.get("/readyz").json().get("detail"))
        assert "ledger" in unready["message"] and str(folder) not in unready["message"]
        assert server.get("/healthz").status_code == 200
        assert server.get("/verdicts", headers=ADMIN).status_code == 200
    recovered = decide(server)
    assert recovered.status_code == 200
    eventually(lambda: server.get("/readyz").status_code == 200)
    with closing(Embedded(Project(folder))) as service:
        assert chain.verify(service.ledger.database).ok
    listed = server.get("/verdicts?limit=1000", headers=ADMIN).json()["verdicts"]
    given = {each.json()["id"] for each in [*replies[:-1], recovered]}
    assert {each["id"] for each in listed} == given


@pytest.fixture
def small_disk(tmp_path):
    """A folder, and whether it could be made a file system of its own."""
    (folder := tmp_path / "disk").mkdir()
    mount = ["mount", "-t", "tmpfs", "-o", "size=4m", "tmpfs", folder]
    is_mounted = subprocess.run(mount, capture_output=True).returncode == 0
    yield folder, is_mounted
    if is_mounted:
        subprocess.run(["umount", "--lazy", folder], check=True)


@contextmanager
def filled(folder):
    with (folder / "filler").open("wb", buffering=0) as file, pytest.raises(OSError):
        while True:
            file.write(bytes(4096))
    yield
    (folder / "filler").unlink()


@contextmanager
def file_size_limited(pid):
    before = resource.prlimit(pid, resource.RLIMIT_FSIZE)
    resource.prlimit(pid, resource.RLIMIT_FSIZE, (4096, before[1]))
    yield
    resource.prlimit(pid, resource.RLIMIT_FSIZE, before)


@pytest.mark.skipif(sys.platform != "linux", reason="tmpfs and prlimit are Linux's")
def test_a_full_disk(small_disk):
    folder, is_mounted = small_disk
    write_ruled_project(folder)
    with serving(folder, stderr=subprocess.DEVNULL) as server:
        fault = filled(folder) if is_mounted else file_size_limited(server.process.pid)
        assert_refuses_then_recovers(server, folder, fault, "is full" if is_mounted else "disk")


def test_a_locked_ledger(tmp_path, sql):
    @contextmanager
    def locked():
        sql.execute("BEGIN IMMEDIATE")
        yield
        sql.execute("ROLLBACK")

    write_ruled_project(tmp_path)
    with serving(tmp_path) as server:
        assert_refuses_then_recovers(server, tmp_path, locked(), "commit or roll back")


def test_readiness_finds_faults_by_itself_and_clears(tmp_path, tiny_model, sql, monkeypatch):
    monkeypatch.setattr(health, "CHECK_LASTS_SECONDS", 0)
    monkeypatch.setattr(health, "CHECK_WAIT_SECONDS", 60)
    monkeypatch.setattr("adjudge.ledger.database.LOCK_WAIT_SECONDS", 0.1)
    weights = tiny_model() / "model.safetensors"
    local = dict.fromkeys(("model", "embedder"), str(weights.parent))
    write_settings(tmp_path, models={"local": local | {"runtime": PORTABLE}})

    async def watch(checks):
        whole = weights.read_bytes()
        weights.write_bytes(whole[:100])
        checks.note(ModelError())
        assert await checks.problem() == "A model cannot be run."
        weights.write_bytes(whole)
        assert await checks.problem() is None
        sql.execute("BEGIN IMMEDIATE")
        assert await checks.problem() == "The ledger cannot be written."
        sql.execute("ROLLBACK")
        assert await checks.problem() is None

    with closing(Embedded(Project(tmp_path))) as service:
        asyncio.run(watch(health.Health(service)))


@pytest.mark.parametrize("name", ["graph.onnx", "weights.bin", "words.npy", "checksums.txt"])
def test_a_damaged_graph_is_written_again(name, tiny_model, tmp_path, caplog):
    model = str(tiny_model())
    expected = Embedder(model, PORTABLE, 1).embed(["a"])
    (file,) = tmp_path.glob(f"cache/graphs/*/{name}")
    whole = file.read_bytes()
    damage(file)
    assert Embedder(model, PORTABLE, 1).embed(["a"]) == pytest.approx(expected)
    assert (file.read_bytes(), "is damaged" in caplog.text) == (whole, True)


def test_a_damaged_learned_model_is_passed_over_and_refitted(tmp_path):
    asked = f"questions: {{team: {{type: choice, criteria: {list(REQUESTS)}}}}}"
    write_decision(tmp_path, f"owner: me\naccept: {{min_probability: 0.5}}\n{asked}")
    with Adjudge(tmp_path) as judge:
        labels = [LabelledCase(input=text, expected={"team": t}) for text, t in tickets()[:100]]
        judge.add_labels("ticket", labels)
        judge.learn("ticket")
    (file,) = tmp_path.glob(".adjudge/models/ticket/*.safetensors")
    damage(file)
    with Adjudge(tmp_path) as judge:
        assert judge.decide("ticket", tickets()[0][0]).model == "local"
    with (tmp_path / "log").open("w") as log, serving(tmp_path, stderr=log) as server:
        case = {"decision": "ticket", "input": tickets()[1][0]}
        eventually(lambda: server.post("/decide", json=case).json()["model"] == "learned")
    assert "lost, damaged or out of date" in (tmp_path / "log").read_text()


def test_a_server_says_that_edited_settings_need_a_restart(tmp_path):
    log = tmp_path / "log"
    with log.open("w") as stderr, serving(tmp_path, stderr=stderr):
        assert "restart" not in log.read_text()
        write_settings(tmp_path, record=False)
        eventually(lambda: "until a restart" in log.read_text())
