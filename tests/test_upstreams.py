"""What every upstream is held to, shown on the `systemone` kind."""

import logging
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from email.utils import formatdate

import pytest
from conftest import TICKET, adjudge, serving, write_decision, write_settings
from hypothesis import given
from hypothesis import strategies as st
from upstreams import DROP, free_port, jev

from adjudge import (
    Adjudge,
    Case,
    Choice,
    ConfigError,
    ModelError,
    NoCredit,
    Overloaded,
    TooManyTokens,
    UnknownModel,
)
from adjudge.models.upstreams import guards
from adjudge.models.upstreams.checks import distribution
from adjudge.models.upstreams.failures import Failure
from adjudge.models.upstreams.transport import retry_after

KEY = "ts_live_0123456789abcdef"
TEAM = {"team": Choice(criteria={"billing": None, "technical": None, "sales": None})}


def project(folder, url, models="[up]", decision=TICKET, **settings):
    write_settings(folder, models={"up": {"kind": "systemone", "url": url, **settings}})
    write_decision(folder, f"{decision}models: {models}\n")
    return Adjudge(folder)


def with_team(**answer):
    def reply(body):
        good = jev()(body)
        good["answers"]["team"] |= answer
        return good

    return reply


def odds(billing=0.98, technical=0.01, **others):
    return with_team(probabilities={"billing": billing, "technical": technical} | others)


FAULTS = {
    "drop": (lambda _: DROP, "connection failed", 3),
    "rate limit": (lambda _: (429, {}, {"retry-after-ms": "1"}), "HTTP 429", 3),
    "overload": (lambda _: (529, b"busy", {}), "HTTP 529", 3),
    "no credit": (lambda _: (402, {}, {}), "no credit", 1),
    "bad request": (lambda _: (400, {"detail": "no"}, {}), "HTTP 400", 1),
    "redirect": (lambda _: (307, {}, {"Location": "/elsewhere"}), "HTTP 307", 1),
    "refusal": (with_team(type="refusal"), "refused", 1),
    "a page": (lambda _: b"<html>", "not a valid JSON", 3),
    "a list": (lambda _: [], "not a valid JSON", 3),
    "no answers": (lambda _: {"answers": {}}, "exactly the questions", 3),
    "added option": (odds(sales=0.01, refunds=0), "adds 1 options", 3),
    "omitted option": (odds(0.99), "leaves out 1", 3),
    "NaN": (odds(sales=float("nan")), "not a valid JSON", 3),
    "text": (odds(sales="0.01"), "not a number", 3),
    "true": (odds(True, 0, sales=0), "not a number", 3),
    "negative": (odds(1, 0.1, sales=-0.1), "not a number", 3),
    "sum too low": (odds(0.95, sales=0.01), "sum to 0.970", 3),
    "sum too high": (odds(1, 0.02, sales=0.01), "sum to 1.030", 3),
    "another choice": (with_team(choice="sales"), "not its likeliest", 3),
    "odd choice": (with_team(choice={}), "not its likeliest", 3),
    "hang": (lambda _: time.sleep(5), "did not answer within 1.5 s", 1),
}


def test_no_fault_gives_an_accepted_verdict_or_a_5xx(tmp_path, stub):
    stubs = {name: stub(reply) for name, (reply, _, _) in FAULTS.items()}
    urls = {name: each.url for name, each in stubs.items()}
    urls["gone"] = f"http://127.0.0.1:{free_port()}"
    models = {n: {"kind": "systemone", "url": url, "timeout": 1.5} for n, url in urls.items()}
    write_settings(tmp_path, models=models, default_models=["gone"])
    for name in urls:
        write_decision(tmp_path, f"{TICKET.replace('0.9}', '0}')}models: [{name}]", name)
    with serving(tmp_path) as client, ThreadPoolExecutor(len(urls)) as pool:
        sent = pool.map(lambda n: client.post("/decide", json={"decision": n, "input": "Hi"}), urls)
        replies = dict(zip(urls, sent, strict=True))
    for name, reply in replies.items():
        verdict = reply.json()
        assert (reply.status_code, verdict["outcome"]) == (200, "needs_review"), name
        assert (verdict["accepted"], verdict["queued"], verdict["answers"]) == (False, True, {})
        _, cause, calls = FAULTS.get(name, (None, "cannot be reached", 0))
        assert cause in verdict["reason"], name
        assert not calls or len(stubs[name].posts) == calls, name


def test_a_bad_reply_is_retried_and_both_are_paid_for(tmp_path, stub):
    replies = iter([odds(0.5, sales=0.1), jev()])
    up = stub(lambda body: next(replies)(body))
    with project(tmp_path, up.url, price={"input": 2, "output": 100}) as judge:
        verdict = judge.decide("ticket", {"message": "Billed twice", "refund": 3})
        (attempt,) = judge.receipt(verdict.id).attempts
    assert (verdict.outcome, verdict.model, attempt.version) == ("billing", "up", "jev-1.14.0")
    assert (attempt.usage.input_tokens, attempt.cost) == (2000, pytest.approx(0.006))
    assert attempt.detail == {"calls": 2, "retried": ["an answer's probabilities sum to 0.610"]}
    assert (attempt.numbers, attempt.format, attempt.ms > 100) == ("measured", "typed", True)
    assert up.posts[0].keys() == {"model", "state", "questions"}
    assert (up.path, up.posts[0]["state"]) == ("/v1/systemone", {"message": "Billed twice"})


@pytest.mark.parametrize("path", ["/", "/v1", "/v1/", "/v1/systemone"])
def test_the_url_may_be_given_in_any_usual_way(tmp_path, stub, path):
    up = stub(jev())
    with project(tmp_path, f"{up.url}/gateway{path}") as judge:
        judge.decide("ticket", "Hi")
    assert up.path == "/gateway/v1/systemone"


def test_only_open_questions_go_up_the_ladder(tmp_path, stub, script):
    up = stub(jev(lambda *_: "sales"))
    with project(tmp_path, up.url, "[local, up]") as judge:
        assert judge.decide("ticket", "Sure").model == "local"
        assert judge.decide("ticket", {"message": "By rule", "blocked": True}).model == "rules"
        assert not up.posts
        script["team"] = [0.5, 0.3, 0.2]
        verdict = judge.decide("ticket", "Unsure")
        assert (verdict.outcome, verdict.model) == ("sales", "local+up")
        assert list(up.posts[0]["questions"]) == ["team"]


def test_a_failure_falls_to_the_next_model_and_is_tried_again_later(tmp_path, stub, script):
    up = stub(lambda _: (500, {}, {}))
    script["team"] = [0.5, 0.3, 0.2]
    with project(tmp_path, up.url, "[up, local]", retries=0) as judge:
        first = judge.decide("ticket", "Hi", case_id="1")
        attempts = judge.receipt(first.id).attempts
        assert [(a.model, a.error) for a in attempts] == [("up", "HTTP 500"), ("local", None)]
        up.reply = jev()
        assert judge.decide("ticket", "Hi", case_id="1").outcome == "billing"


def test_an_upstream_that_no_one_named_gets_nothing(tmp_path, stub, script):
    up = stub(jev())
    script["team"] = [0.4, 0.3, 0.3]
    with project(tmp_path, up.url, "[learned, local]") as judge:
        judge.decide("ticket", "Hi")
        judge.ask("Hi", TEAM)
    assert not up.posts


def test_send_limits_the_fields(tmp_path, stub):
    up = stub(jev())
    with project(tmp_path, up.url, send=["subject", "order.total"]) as judge:
        judge.decide("ticket", {"subject": "Refund", "message": "My card is 4111"})
        judge.ask({"order": {"total": 5, "card": "4111"}}, TEAM, model="up")
        assert "none of the fields" in judge.decide("ticket", "4111").reason
        with pytest.raises(ModelError, match="none of the fields"):
            judge.ask("4111", TEAM, model="up")
    assert [each["state"] for each in up.posts] == [{"subject": "Refund"}, {"order.total": 5}]


def test_keys_and_echoed_states_stay_out_of_the_log_and_events(tmp_path, stub, monkeypatch, caplog):
    caplog.set_level(logging.DEBUG)
    up = stub(lambda body: (401, {"error": {"message": f"{KEY} for {body['state']}"}}, {}))
    with project(tmp_path, up.url, key_env="JEV_KEY") as judge:
        assert "JEV_KEY is not set" in judge.decide("ticket", "One").reason
        monkeypatch.setenv("JEV_KEY", f"{KEY}\n")
        verdict = judge.decide("ticket", "Private")
        assert "Private" not in judge.receipt(verdict.id).model_dump_json(exclude={"state"})
        with pytest.raises(ConfigError, match=r"\[key\] for Mine"):
            judge.ask("Mine", TEAM, model="up")
        up.reply = jev(version=KEY)
        judge.decide("ticket", "Three")
    assert up.headers[0]["Authorization"] == f"Bearer {KEY}"
    stored = b"".join(file.read_bytes() for file in (tmp_path / ".adjudge").glob("ledger*"))
    assert KEY not in caplog.text
    assert KEY.encode() not in stored


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"key_env": KEY}, "not the key"),
        ({"url": f"https://me:{KEY}@example.invalid"}, "cannot hold a key"),
        ({"url": "localhost:11434"}, "starts with http"),
        ({"daily_budget": 5}, "needs a `price`"),
        ({"timeuot": 5}, "Did you mean 'timeout'"),
        ({"kind": "gpt"}, "'systemone'"),
    ],
)
def test_bad_settings_name_their_cause(tmp_path, settings, cause):
    with pytest.raises(ConfigError, match=cause) as raised:
        project(tmp_path, **{"url": "http://127.0.0.1:1"} | settings)
    assert KEY not in str(raised.value)
    assert "adjudge.yaml:1" in str(raised.value)


def test_retry_after_holds_back_every_call(tmp_path, stub):
    times = []

    def limited(body):
        times.append(time.monotonic())
        return (429, {}, {"retry-after-ms": "700"}) if len(times) == 1 else jev()(body)

    up = stub(limited)
    with project(tmp_path, up.url) as judge:
        assert judge.decide("ticket", "One").accepted
        assert times[1] - times[0] >= 0.7
        up.reply = lambda _: (429, {}, {"Retry-After": "600"})
        assert not judge.decide("ticket", "Two").accepted
        with pytest.raises(Overloaded) as raised:
            judge.ask("Three", TEAM, model="up")
    assert (len(up.posts), raised.value.retry_after > 500) == (3, True)


def test_retry_after_as_a_date_or_nonsense():
    assert 50 < retry_after({"retry-after": formatdate(time.time() + 60, usegmt=True)}) <= 60
    assert {retry_after({"retry-after": each}) for each in ("soon", "-3", "nan", "")} == {0}


def test_a_batch_keeps_to_the_concurrency_and_each_case_has_its_own_deadline(tmp_path, stub):
    active, peaks = [], []

    def slow(body):
        active.append(1)
        peaks.append(len(active))
        time.sleep(0.2)
        active.pop()
        return jev()(body)

    with project(tmp_path, stub(slow).url, concurrency=3, timeout=1.5) as judge:
        verdicts = judge.decide_many("ticket", [Case(input=f"Case {n}") for n in range(30)])
    assert (max(peaks), all(each.accepted for each in verdicts)) == (3, True)


def test_the_budget_holds_across_restarts(tmp_path, stub):
    up = stub(jev())
    for expected in (2, 1, 0):
        with project(tmp_path, up.url, price={"input": 1000}, daily_budget=3) as judge:
            verdicts = [judge.decide("ticket", f"Case {n}") for n in range(2)]
        assert sum(each.accepted for each in verdicts) == expected
    assert "daily_budget of $3 is spent" in verdicts[0].reason
    assert len(up.posts) == 3


def test_a_burst_cannot_run_far_past_the_budget(tmp_path, stub):
    up = stub(lambda body: jev()(body) | {"usage": {}})  # so each is charged by its size
    with project(tmp_path, up.url, price={"input": 1000}, daily_budget=1) as judge:
        verdicts = judge.decide_many("ticket", [Case(input=f"Case {n}") for n in range(100)])
        spent = sum(judge.receipt(each.id).attempts[0].cost for each in verdicts)
    assert 0.7 < spent <= 1


def test_an_upstream_that_keeps_failing_rests_and_comes_back(tmp_path, stub, monkeypatch):
    monkeypatch.setattr(guards, "FIRST_REST", 1.0)
    up = stub(lambda _: (400, {}, {}))
    with project(tmp_path, up.url, retries=0) as judge:
        for n in range(8):  # the cases' own fault
            judge.decide("ticket", f"Refused {n}")
        up.reply = lambda _: (500, {}, {})
        reasons = [judge.decide("ticket", f"Case {n}").reason for n in range(7)]
        assert (len(up.posts), "not being called" in reasons[-1]) == (13, True)
        up.reply = jev()
        time.sleep(1.1)
        assert all(judge.decide("ticket", f"Later {n}").accepted for n in range(3))


def test_an_upstreams_token_limit_reaches_the_caller_as_such(tmp_path, stub):
    up = stub(lambda _: (400, {"detail": {"error_type": "max_tokens_exceeded"}}, {}))
    with project(tmp_path, up.url) as judge, pytest.raises(TooManyTokens):
        judge.ask("Long", TEAM, model="up")


def test_calls_in_flight_take_no_place_from_other_requests(tmp_path, stub):
    arrived = threading.Semaphore(0)
    up = stub(lambda body: (arrived.release(), up.release.wait(60), jev()(body))[-1])
    models = {"up": {"kind": "systemone", "url": up.url, "timeout": 100}}
    write_settings(tmp_path, models=models, default_models=["up"], max_pending=4)
    write_decision(tmp_path, TICKET)
    with serving(tmp_path) as client, ThreadPoolExecutor(40) as pool:

        def decide(given):
            return client.post("/decide", json={"decision": "ticket", "input": given}).json()

        slow = []
        for n in range(40):
            slow.append(pool.submit(decide, f"Case {n}"))
            assert arrived.acquire(timeout=30)
        assert decide({"message": "Hi", "blocked": True})["outcome"] == "reject"
        assert not any(each.done() for each in slow)
        up.release.set()
        assert {each.result()["outcome"] for each in slow} == {"billing"}


def test_doctor_tries_each_upstream(tmp_path, stub):
    up = stub(lambda _: (404, {"error": "model 'x' not found"}, {}))
    project(tmp_path, up.url).close()
    done = adjudge("doctor", "--dir", tmp_path)
    assert (done.returncode, "model 'x' not found" in done.stdout) == (1, True)
    up.reply = jev()
    assert "answers as jev-1.14.0" in adjudge("doctor", "--dir", tmp_path).stdout


@given(st.lists(st.floats(1e-6, 1), min_size=1, max_size=150), st.integers(2, 6))
def test_any_honestly_rounded_distribution_passes_uninflated(weights, digits):
    exact = [each / sum(weights) for each in weights]
    given = {str(n): round(p, digits) for n, p in enumerate(exact)}
    found = distribution(given, list(given), rounded=True)
    assert sum(found) == pytest.approx(1)
    assert max(found) <= max(exact) + 0.03


def test_the_allowance_is_only_for_printed_rounding():
    names = [str(n) for n in range(77)]
    zeros = dict.fromkeys(names, 0)
    assert distribution(zeros | {"0": 0.9}, names, rounded=True)[0] < 0.91
    for odd, rounded in [({"0": 0.9}, False), ({"0": 0.9001}, True), ({"0": 1, "1": 0.1}, True)]:
        with pytest.raises(Failure, match="sum to"):
            distribution(zeros | odd, names, rounded=rounded)


def test_calls_that_time_out_count_against_the_budget(tmp_path, stub):
    up = stub(lambda _: time.sleep(1))
    with project(tmp_path, up.url, price={"input": 1000}, daily_budget=0.3, timeout=0.2) as judge:
        reasons = [judge.decide("ticket", f"Case {n}").reason for n in range(4)]
    assert (len(up.posts), "is spent" in reasons[-1]) == (2, True)


def test_a_callers_unknown_version_or_missing_credit_is_not_worth_retrying(tmp_path, stub):
    up = stub(lambda body: (404, {}, {}) if body["model"] == "jev-0" else (402, {}, {}))
    write_settings(
        tmp_path, models={"up": {"kind": "systemone", "url": up.url}}, default_models="up"
    )
    with Adjudge(tmp_path) as judge:
        for _ in range(6):
            with pytest.raises(UnknownModel):
                judge.ask("Hi", TEAM, model="jev-0")
        with pytest.raises(NoCredit):
            judge.ask("Hi", TEAM)
