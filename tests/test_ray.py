"""`decide --engine ray`, on real clusters on loopback."""

import json
import os
import re
import shutil
import subprocess
import sys
import tempfile
import threading
from ipaddress import ip_address

import psutil
import pytest
from conftest import TICKET, adjudge, need_program, write_decision, write_settings
from tickets import tickets
from upstreams import jev

from adjudge import Adjudge, Case, ConfigError, LabelledCase
from adjudge.backlog.on_ray import OnRay, brought_up_to_date
from adjudge.backlog.running import Batch
from adjudge.cli.output import opened
from adjudge.embedded.deciding import look_up

DECISION = """\
owner: me
questions:
  team: {type: choice, criteria: [repairs, rent, tenancy, neighbours]}
  legal: {type: noul, instructions: "Is it a legal threat?"}
outcome: team
models: [learned, up]
accept: {min_probability: 0}
audit_rate: 0
"""
COMMAND = ["decide", "ticket", "--input", "in.jsonl", "--output", "out.jsonl", "--json"]
ROWS = 270
CLUSTER = """
import sys
from adjudge.backlog.cluster import connected

with connected(None, 1):
    import ray

    print(ray.get_runtime_context().gcs_address, file=sys.__stdout__, flush=True)
    sys.stdin.read()
"""


@pytest.fixture(autouse=True)
def ray_folder(monkeypatch):
    """Not under `tmp_path`: Ray's sockets need a short path."""
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
        monkeypatch.setenv("RAY_TMPDIR", folder)
        yield


def verdicts(folder):
    return [json.loads(line) for line in (folder / "out.jsonl").read_text().splitlines()]


def comparable(verdict):
    scores = {name: pytest.approx(p, abs=1e-5) for name, p in verdict["scores"].items()}
    same = ("case_id", "version", "outcome", "accepted", "model", "queued")
    return scores, [verdict[key] for key in same]


def test_a_killed_worker_changes_no_verdict_and_nothing_leaves_loopback(tmp_path, tiny_model, stub):
    need_program("strace", "apt-get install strace")
    one, many, trace = tmp_path / "one", tmp_path / "many", tmp_path / "trace"
    up, rows = stub(jev()), tickets()
    local = {"model": str(tiny_model()), "embedder": str(tiny_model("embedder"))}
    upstream = {"kind": "systemone", "url": up.url, "price": {"input": 10}}
    write_decision(one, DECISION)
    write_settings(one, models={"local": local, "up": upstream})
    with Adjudge(one) as judge:
        judge.add_labels(
            "ticket", [LabelledCase(input=m, expected={"team": t}) for m, t in rows[:60]]
        )
        judge.learn("ticket")
    cases = [{"state": message} for message, _ in rows[60 : 60 + ROWS]]
    cases[::2] = [case | {"id": n} for n, case in enumerate(cases[::2])]
    (one / "in.jsonl").write_text("\n".join(map(json.dumps, cases)))
    shutil.copytree(one, many)
    assert adjudge(*COMMAND, cwd=one).returncode == 0

    once, killed = threading.Lock(), []

    def kill_a_worker(body):
        """Mid-batch: it is one that is waiting for this server."""
        if body["state"] == cases[150]["state"] and once.acquire(blocking=False):
            family = psutil.Process(process.pid).children(recursive=True)
            workers = [each for each in family if "MapWorker" in " ".join(each.cmdline())]
            killed.append(next(each for each in workers if "submit" in " ".join(each.cmdline())))
            killed[0].kill()
        return jev()(body)

    up.reply = kill_a_worker
    traced = ["strace", "-f", "--seccomp-bpf", "-qq", "-e", "trace=bind,connect", "-o", trace]
    command = [*traced, sys.executable, "-m", "adjudge", *COMMAND, "--engine=ray", "--workers=2"]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    with subprocess.Popen(command, cwd=many, **pipes) as process:
        printed, errors = process.communicate(timeout=600)
    assert (process.returncode, len(killed)) == (0, 1), errors
    assert "constructor arguments" not in errors
    assert json.loads(printed)["decided"] == ROWS
    assert list(map(comparable, verdicts(many))) == list(map(comparable, verdicts(one)))
    assert any("learned" in each["model"] for each in verdicts(many))
    with Adjudge(many) as judge:
        recorded = judge.verdicts(limit=1000)
    assert sorted(each.id for each in recorded) == sorted(each["id"] for each in verdicts(many))
    with opened(many) as space:
        calls = space.ledger.tallies.totals("models/up")["calls"]
    with opened(one) as space:
        assert space.ledger.tallies.totals("models/up")["calls"] == calls >= ROWS

    hosts = set(re.findall(r'(?:inet_addr\(|AF_INET6, )"(?:::ffff:)?([^"]+)"', trace.read_text()))
    assert hosts and all(ip_address(each).is_loopback for each in hosts), hosts


def test_a_cluster_is_joined_by_its_address_and_left_running(tmp_path, monkeypatch):
    monkeypatch.setenv("RAY_AUTH_MODE", "token")
    monkeypatch.setenv("RAY_AUTH_TOKEN", os.urandom(32).hex())
    write_decision(tmp_path, TICKET)
    (tmp_path / "in.jsonl").write_text('{"message": "Spam", "blocked": true}\n{oops\n')
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen([sys.executable, "-c", CLUSTER], **pipes) as cluster:
        address = cluster.stdout.readline().strip()
        # More workers than it has CPUs for, which must not wait for ever.
        options = ["--engine=ray", "--address", address, "--workers=3"]
        done = adjudge(*COMMAND, *options, cwd=tmp_path)
        assert "gcs_server" in [each.name() for each in psutil.Process(cluster.pid).children()]
    assert json.loads(done.stdout) == {"decided": 1, "accepted": 1, "queued": 0, "refused": 1}
    assert [each.get("outcome") for each in verdicts(tmp_path)] == ["reject", None]


def test_a_batch_is_judged_again_if_the_decision_changed_while_it_was_away(tmp_path, script):
    write_decision(tmp_path, TICKET)
    cases = [Case(input="Hi", case_id="a")]
    with opened(tmp_path) as space:
        batch = Batch([], cases, look_up(space, "ticket", cases, queue=False))
        judged = batch.plan.judge()
        assert brought_up_to_date(space, batch, judged)[1] is judged
        write_decision(tmp_path, TICKET.replace("0.9}", "0.999}"))
        (again,) = brought_up_to_date(space, batch, judged)[1]
    assert (judged[0].accepted, again.accepted) == (True, False)


def test_a_budget_that_workers_could_not_share_is_refused(tmp_path):
    write_decision(tmp_path, DECISION)
    upstream = {"kind": "systemone", "url": "http://127.0.0.1:1", "price": {"input": 1}}
    write_settings(tmp_path, models={"up": upstream | {"daily_budget": 5}})
    with opened(tmp_path) as space, pytest.raises(ConfigError, match="daily_budget of 'up'"):
        OnRay(space, "ticket", None, None)
