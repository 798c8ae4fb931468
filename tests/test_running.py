"""Stopping, readiness, rate limits, and the bounds on memory."""

import gzip
import signal
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import httpx
import pytest
from conftest import ADMIN, TICKET, adjudge, eventually, serving, write_decision, write_settings

from adjudge import Adjudge, Overloaded
from adjudge.server import memory
from adjudge.server.rates import Rates

QUESTIONS = {"q": {"type": "noul", "instructions": "Is it late?"}}
ASK = {"model": "up", "state": "It is late.", "questions": QUESTIONS}
ANSWER = {"model": "up-1", "answers": {"q": {"type": "noul", "noul": 0.9}}, "usage": {}}


@pytest.fixture
def held_server(tmp_path, stub):
    """A server whose upstream answers only once `release` is set."""
    release = threading.Event()
    up = stub(lambda _: release.wait(120) and ANSWER)
    write_decision(tmp_path, TICKET)

    @contextmanager
    def start(*arguments, **settings):
        models = {"up": {"kind": "systemone", "url": up.url}}
        write_settings(tmp_path, models=models, default_models=["up"], **settings)
        with ThreadPoolExecutor() as pool, serving(tmp_path, *arguments) as server:
            server.release = release
            server.in_background = pool.submit

            def hold(body=ASK):
                before = len(up.posts)
                asking = pool.submit(server.post, "/v1/systemone", json=body)
                eventually(lambda: len(up.posts) > before)
                return asking

            server.hold = hold
            try:
                yield server
            finally:
                release.set()

    return start


def test_a_stopped_server_turns_unready_then_finishes_and_seals_its_work(held_server, tmp_path):
    with held_server("--drain", "3", "--grace", "100") as server:
        case = {"decision": "ticket", "input": {"message": "Hi", "refund": 900}}
        queued = server.post("/decide", json=case).json()["id"]
        poll = server.in_background(server.get, f"/verdicts/{queued}/outcome?wait=60")
        asking = server.hold()
        assert server.get("/readyz").json() == {"status": "ready"}
        server.process.terminate()
        eventually(lambda: "stopping" in httpx.get(f"{server.url}/readyz").text)
        assert server.get("/healthz").status_code == 200
        assert server.post("/decide", json=case).status_code == 200
        assert poll.result(timeout=40).json()["outcome"] == "needs_review"
        server.release.set()
        answered = asking.result().json()["x_verdict_id"]
        assert server.process.wait(60) == 0
    assert '"unsealed":0' in "".join(
        adjudge("ledger", "verify", "--json", "--dir", tmp_path).stdout.split()
    )
    with Adjudge(tmp_path) as judge:
        assert judge.receipt(answered).state == ASK["state"]


@pytest.mark.parametrize(("grace", "signals"), [("1", 1), ("3000", 2)])
def test_the_wait_ends_with_its_time_or_a_second_interrupt(held_server, grace, signals):
    with held_server("--drain", str(60 * (signals - 1)), "--grace", grace) as server:
        asking = server.hold()
        server.process.send_signal(signal.SIGINT)
        if signals == 2:
            eventually(lambda: server.get("/readyz").status_code == 503)
            server.process.send_signal(signal.SIGINT)
        assert server.process.wait(60) == 1
        assert isinstance(asking.exception(), httpx.TransportError)


def test_limits_for_each_key_and_on_memory(held_server, tmp_path):
    key = adjudge("keys", "create", "slow", "--role", "reviewer", "--dir", tmp_path).stdout.strip()
    slow = {"Authorization": f"Bearer {key}"}
    with held_server(rate_limits={"*": 0.001, "local": 1000}) as server:
        assert server.get("/v1/models", headers=slow).status_code == 200
        for path in ("/v1/models", "/console/ledger"):
            refused = server.get(path, headers=slow)
            assert (refused.status_code, "over its limit" in refused.text) == (429, True)
            assert 1 < int(refused.headers["Retry-After"]) <= 1000
        assert server.get("/v1/models", headers=ADMIN).status_code == 200

        for size, status in ((60_000, 200), (70_000, 400)):
            assert server.get("/healthz", headers={"X-Filler": "a" * size}).status_code == status

        held = [server.hold(ASK | {"ignored": [0] * 999_000, "state": n}) for n in "ab"]
        large = {"content": gzip.compress(b" " * 30 * 2**20)}
        large["headers"] = {"Content-Encoding": "gzip"}
        assert "Too many large requests" in server.post("/decide", **large).text
        server.release.set()
        assert [each.result().status_code for each in held] == [200, 200]
        assert "Invalid JSON" in server.post("/decide", **large).text


def test_a_rate_refills_up_to_one_seconds_worth():
    now = 0
    rates = Rates({"two": 2}, lambda: now)

    def admitted(name):
        for count in range(100):
            try:
                rates.admit(name)
            except Overloaded:
                return count
        return "all"

    assert (admitted("two"), admitted("other")) == (2, "all")
    now = 0.5
    assert admitted("two") == 1
    now = 100
    assert admitted("two") == 2


def test_small_requests_pass_while_large_ones_hold_all_the_memory():
    with memory.Share() as large, memory.Share() as small:
        large.take(memory.MAX_HELD_BYTES)
        small.take(memory.ALWAYS_ALLOWED_BYTES)
        with pytest.raises(Overloaded):
            small.take(1)
