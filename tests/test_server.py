import asyncio
import json
import re
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress
from types import SimpleNamespace

import pytest
from conftest import ADMIN, ADMIN_KEY, ROOT, adjudge, copy_example, need_program, serving

import adjudge as package
from adjudge import (
    Adjudge,
    AsyncAdjudge,
    Case,
    Choice,
    InvalidInput,
    NotFound,
    Overloaded,
    Unauthorized,
)
from adjudge.ledger.sqlite import Sqlite
from adjudge.ledger.store import Ledger
from adjudge.models.engine.runtime import PORTABLE, best_runtime
from adjudge.project import Project
from adjudge.server import workers
from adjudge.server.access import Access

ROUTES = ["ROUTE_BILLING", "ROUTE_TECH", "ROUTE_SALES"]
RESULTS = ["PASS", "FAIL", "NEEDS_REVIEW"]
TICKET = {"decision": "ticket", "input": "I was billed twice"}


def test_the_readmes_first_request_runs_on_the_tuned_engine_and_is_recorded(server):
    readme = (ROOT / "README.md").read_text()
    path, body = re.search(r"curl .*?:8700(\S+) .*?-d '(.*?)'", readme, re.DOTALL).groups()
    shown = json.loads(re.search(r"```json\n(.*?)```", readme, re.DOTALL)[1])
    verdict = server.post(path, content=body).json()
    for key in ("case_id", "decision", "outcome", "accepted", "chosen", "model"):
        assert verdict[key] == shown[key]
    assert verdict["scores"] == pytest.approx(shown["scores"], abs=0.02)
    receipt = json.loads(
        adjudge("ledger", "show", verdict["id"], "--json", "--dir", server.folder).stdout
    )
    assert best_runtime() in receipt["attempts"][-1]["version"]


@pytest.mark.parametrize(
    ("text", "options", "outcome"),
    [
        ("All 42 tests pass and the linter is clean.", RESULTS, "PASS"),
        ("Three tests fail with a null pointer error.", RESULTS, "FAIL"),
        ("Not sure, the run was cancelled halfway.", RESULTS, "NEEDS_REVIEW"),
        ("I was billed twice", ROUTES, "ROUTE_BILLING"),
        ("The app crashes when I log in", ROUTES, "ROUTE_TECH"),
    ],
)
def test_the_example_answers_by_option_set(text, options, outcome, server):
    body = {"case_id": "review-8842", "input": text, "options": options}
    verdict = server.post("/decide", json=body).json()
    assert (verdict["outcome"], list(verdict["scores"])) == (outcome, options)
    assert server.post("/decide", json=body).json() == verdict


@pytest.mark.parametrize(
    ("body", "status", "cause"),
    [
        ({"input": "a"}, 422, "Give `decision`"),
        ({"input": "a", "options": ["x", "y"]}, 404, "No decision has the options"),
        ({"input": "a", "decision": "tickt"}, 404, "Did you mean 'ticket'"),
        (TICKET | {"caseid": "1"}, 422, "caseid"),
        (TICKET | {"input": "word " * 40_000}, 400, "max_tokens_exceeded"),
    ],
)
def test_a_bad_case_names_its_cause(body, status, cause, server):
    response = server.post("/decide", json=body)
    assert (response.status_code, cause in response.text) == (status, True)


@pytest.mark.parametrize(
    "headers",
    [{"Origin": "https://site.example"}, {"Host": "site.example"}, {"X-Forwarded-For": "::1"}],
)
def test_web_pages_and_proxies_do_not_count_as_loopback(headers, server):
    assert server.post("/decide", json=TICKET, headers=headers).status_code == 401
    with_key = server.post("/decide", json=TICKET, headers=headers | ADMIN).status_code
    assert with_key == (200 if "X-Forwarded-For" in headers else 403)


def test_off_loopback_a_caller_key_is_made(tmp_path):
    with closing(Ledger(Sqlite(tmp_path / "ledger.db"))) as ledger:
        assert Access(Project(tmp_path), "127.0.0.1", ledger).api_key is None
        key = Access(Project(tmp_path), "0.0.0.0", ledger).api_key
    assert (tmp_path / ".adjudge/api.key").read_text() == f"{key}\n"


def test_a_full_server_admits_fewer_until_the_flood_is_over(monkeypatch):
    clock = SimpleNamespace(monotonic=lambda: 0)
    monkeypatch.setattr(workers, "time", clock)
    pool = workers.Workers(256)

    def has_room(pending):
        pool._pending = pending
        with suppress(Overloaded):
            pool.check_room()
            return True
        return False

    assert [has_room(pending) for pending in (100, 256, 100, 31)] == [True, False, False, True]
    clock.monotonic = lambda: 1
    assert has_room(100)


def test_keys_overload_and_a_kill(tmp_path):
    copy_example(tmp_path)
    (tmp_path / "adjudge.yaml").write_text("max_pending: 2")
    caller = {"Authorization": "Bearer secret"}
    with serving(tmp_path, ADJUDGE_API_KEY="secret", ADJUDGE_ADMIN_KEY="") as server:
        link = [server.process.stdout.readline() for _ in range(2)][1].split()[-1]
        assert server.get(link, follow_redirects=True).status_code == 200
        assert server.get("/healthz").status_code == 200
        assert server.post("/decide", json=TICKET).status_code == 401
        assert server.get("/verdicts", headers=caller).status_code == 403

        def send(n):
            body = TICKET | {"input": "I was billed twice. " * 40, "case_id": n}
            return server.post("/decide", json=body, headers=caller)

        with ThreadPoolExecutor(12) as pool:
            responses = list(pool.map(send, range(12)))
        assert {response.status_code for response in responses} == {200, 429}
        assert all(each.headers["Retry-After"] for each in responses if each.status_code == 429)
        responses.append(send(99))
        server.process.kill()
    with Adjudge(tmp_path) as judge:
        acknowledged = {each.json()["id"] for each in responses if each.status_code == 200}
        assert {verdict.id for verdict in judge.verdicts()} == acknowledged
    assert link.endswith((tmp_path / ".adjudge/admin.key").read_text().strip())


@pytest.fixture(params=["embedded", "remote"])
def where(request, server, tmp_path):
    remote = {"url": server.url, "admin_key": ADMIN_KEY}
    return remote if request.param == "remote" else {"dir": copy_example(tmp_path)}


def test_the_python_api_is_the_same_embedded_and_remote(where):
    with Adjudge(**where) as judge:
        question = Choice(criteria={"billing": None, "sales": None})
        answers = judge.ask("I was billed twice", {"team": question})
        assert (answers["team"].choice, answers.model) == ("billing", "local")
        verdict = judge.decide("ticket", {"message": "I was billed twice"}, case_id="a/b?")
        assert judge.label(verdict.id, {"team": "sales"}, note="upsell").overridden
        receipt = judge.readback(verdict.id, {"closed": True})
        assert [event.kind for event in receipt.history] == ["verdict", "label", "readback"]
        assert receipt == judge.receipt(verdict.id)
        assert [each.outcome for each in judge.verdicts(case_id="a/b?")] == ["sales"]
        assert judge.status("ticket").overridden == 1
        done, refused = judge.decide_many("route", [Case(input="Hi"), Case(input="a " * 40_000)])
        assert done.decision == "route" and isinstance(refused, package.TooManyTokens)
        newest, older = judge.verdicts(limit=2)
        assert judge.verdicts(before=newest.id, limit=1) == [older]
        with pytest.raises(NotFound, match="no decision 'nope'"):
            judge.decide("nope", "a")
        with pytest.raises(InvalidInput, match="not an option"):
            judge.label(verdict.id, {"team": "nope"})
        with pytest.raises(InvalidInput, match="surrogate"):
            judge.decide("ticket", "\ud800")


def test_the_async_api(where):
    async def run():
        async with AsyncAdjudge(**where) as judge:
            texts = ["I was billed twice", "The app crashes when I log in"]
            verdicts = await asyncio.gather(*(judge.decide("route", text) for text in texts))
            return [(await judge.receipt(verdict.id)).chosen for verdict in verdicts]

    assert asyncio.run(run()) == ROUTES[:2]


def test_a_remote_caller_without_the_admin_key_cannot_label(server):
    with Adjudge(url=server.url) as judge, pytest.raises(Unauthorized):
        judge.label(judge.decide("route", "Hello").id, {"route": "ROUTE_TECH"})


def test_every_public_name_loads():
    assert [getattr(package, name) for name in package.__all__]


def test_the_openapi_file_has_no_loose_reference(server):
    response = server.get("/openapi.json")
    named = set(re.findall(r"#/components/schemas/([\w-]+)", response.text))
    assert {"AskRequest", "Verdict"} <= named <= set(response.json()["components"]["schemas"])


@pytest.mark.skipif(sys.platform != "linux", reason="strace runs on Linux only")
@pytest.mark.parametrize("runtime", ["auto", PORTABLE])
def test_with_the_model_cached_no_connection_leaves_loopback(runtime, server, tmp_path):
    """strace sees the runtimes' native code too, which a Python hook would not."""
    need_program("strace", "apt-get install strace")
    copy_example(tmp_path)
    (tmp_path / "adjudge.yaml").write_text(f"models: {{local: {{runtime: {runtime}}}}}")
    log = tmp_path / "trace"
    trace = ["strace", "-f", "--seccomp-bpf", "-e", "trace=%network", "-o", log]
    # Libraries stay quiet when these are set, which would hide a fault of ours.
    ordinary = ["env", "-uCI", "-uHF_HUB_DISABLE_TELEMETRY", "-uORT_DISABLE_TELEMETRY"]
    with serving(tmp_path, command=[*trace, *ordinary, sys.executable, "-m", "adjudge"]) as traced:
        assert traced.post("/decide", json=TICKET).json()["outcome"] == "billing"
    calls = [line for line in log.read_text().splitlines() if "sa_family=AF_INET" in line]
    assert any("bind(" in line for line in calls)
    assert not [line for line in calls if re.search(r"\b(connect|send\w*)\(", line)]
