"""Cases that are decided together: joined by the server, sent as a batch, or read from a file."""

import csv
import json
import shutil
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from conftest import ADMIN, adjudge, labelled, serving, write_decision, write_settings
from hypothesis import given
from hypothesis import strategies as st
from tickets import tickets

from adjudge import Adjudge, Case, NotFound, TooManyTokens
from adjudge.learning.head import _product

TICKETS = tickets()
MESSAGES = list(dict.fromkeys(message for message, _ in TICKETS[300:]))
DECISION = """\
owner: me
questions:
  team: {type: choice, criteria: [repairs, rent, tenancy, neighbours]}
accept: {min_probability: 0.9}
audit_rate: 0
"""


@pytest.fixture(scope="module")
def learned(tmp_path_factory):
    """A project, and what each message scores there when it is decided alone."""
    folder = tmp_path_factory.mktemp("learned")
    write_decision(folder, DECISION)
    with Adjudge(folder) as judge:
        judge.add_labels("ticket", labelled(TICKETS[:300]))
        assert not judge.learn("ticket").heads["team"].blends_zero_shot
        return folder, {text: judge.decide("ticket", text) for text in MESSAGES}


@pytest.fixture(scope="module")
def served(learned, tmp_path_factory):
    with serving(shutil.copytree(learned[0], tmp_path_factory.mktemp("served") / "p")) as client:
        yield client


def test_joined_requests_each_get_their_own_durable_verdict(learned, served):
    def send(number):
        case = {"input": MESSAGES[number], "case_id": f"j{number}", "queue": number % 3 > 0}
        return served.post("/decide", json={"decision": "ticket", **case}).json()

    with ThreadPoolExecutor(48) as pool:
        verdicts = list(pool.map(send, range(200)))
    for number, verdict in enumerate(verdicts):
        assert (verdict["case_id"], verdict["model"]) == (f"j{number}", "learned")
        assert verdict["scores"] == pytest.approx(learned[1][MESSAGES[number]].scores, abs=1e-4)
        assert verdict["queued"] == (number % 3 > 0 and not verdict["accepted"])
        assert (
            served.get(f"/verdicts/{verdict['id']}", headers=ADMIN).json()["state"]
            == MESSAGES[number]
        )
    assert len({verdict["ts"] for verdict in verdicts}) < len(verdicts)  # some shared a commit


def test_one_case_sent_many_times_at_once_has_one_verdict(served):
    case = {"decision": "ticket", "input": MESSAGES[0], "case_id": "again"}
    with ThreadPoolExecutor(32) as pool:
        replies = list(pool.map(lambda _: served.post("/decide", json=case), range(64)))
    assert len({reply.json()["id"] for reply in replies}) == 1


def test_a_batch_keeps_its_order_and_a_bad_case_spoils_no_other(served):
    cases = [Case(input=text, case_id=f"b{n}") for n, text in enumerate(MESSAGES[:70])]
    cases[40] = Case(input="word " * 40_000)
    with Adjudge(url=served.url) as judge:
        results = judge.decide_many("ticket", cases)
        assert isinstance(results.pop(40), TooManyTokens)
        assert [each.case_id for each in results] == [c.case_id for c in cases if c.case_id]
        assert judge.decide_many("ticket", []) == []
        with pytest.raises(NotFound):
            judge.decide_many("absent", cases[:2])


def test_the_last_state_of_a_repeated_case_id_stands(served):
    cases = [Case(input=text, case_id="changing") for text in MESSAGES[:70]]
    with Adjudge(url=served.url) as judge:
        last = judge.decide_many("ticket", cases)[-1]
        assert judge.decide("ticket", MESSAGES[69], case_id="changing").id == last.id


def test_the_batch_route_names_a_refusal_and_has_limits(served):
    def send(*texts):
        cases = [{"input": text} for text in texts]
        return served.post("/decide/batch", json={"decision": "ticket", "cases": cases})

    good, bad = send(MESSAGES[0], "word " * 40_000).json()["results"]
    assert (good["model"], bad["error_type"]) == ("learned", "max_tokens_exceeded")
    assert "256" in send(*["a"] * 257).text
    assert "1 MiB" in send(*["word " * 30_000] * 8).text


def test_each_case_of_a_batch_counts_against_the_rate(tmp_path):
    rule = "rules: [{when: 'true', then: rent}]\n"
    write_decision(tmp_path, DECISION + rule + "models: [learned]\n")
    write_settings(tmp_path, rate_limits={"*": 2})
    batch = {"decision": "ticket", "cases": [{"input": "a"}] * 200}
    with serving(tmp_path) as client:
        assert client.post("/decide/batch", json=batch).status_code == 200
        refused = client.post("/decide", json={"decision": "ticket", "input": "a"})
    assert refused.status_code == 429
    assert int(refused.headers["retry-after"]) > 30


def test_a_file_that_is_judged_ahead_keeps_each_row_with_its_verdict(learned, tmp_path):
    folder = shutil.copytree(learned[0], tmp_path / "p")
    with (folder / "in.csv").open("w", newline="") as file:
        csv.writer(file).writerows([["text"], *([text] for text in MESSAGES * 2)])
    done = adjudge("decide", "ticket", "--input", "in.csv", "--output", "out.jsonl", cwd=folder)
    assert done.returncode == 0, done.stderr
    written = map(json.loads, (folder / "out.jsonl").read_text().splitlines())
    for text, verdict in zip(MESSAGES * 2, written, strict=True):
        assert verdict["scores"] == pytest.approx(learned[1][text].scores, abs=1e-4)


@pytest.mark.parametrize("apart", [0, 70])
def test_an_id_that_changes_and_changes_back_ends_on_its_last_row(apart, learned, tmp_path):
    folder = shutil.copytree(learned[0], tmp_path / "p")
    with Adjudge(folder) as judge:
        judge.decide("ticket", MESSAGES[0], case_id="x")
        rows = [("x", MESSAGES[1]), *enumerate(MESSAGES[:apart]), ("x", MESSAGES[0])]
        lines = (json.dumps({"id": str(id), "state": text}) for id, text in rows)
        (folder / "in.jsonl").write_text("\n".join(lines))
        adjudge("decide", "ticket", "--input", "in.jsonl", "--output", "out.jsonl", cwd=folder)
        last = json.loads((folder / "out.jsonl").read_text().splitlines()[-1])
        (current,) = judge.verdicts("ticket", case_id="x")
        assert (current.id, judge.receipt(current.id).state) == (last["id"], MESSAGES[0])


@given(st.integers(1, 70), st.integers(1, 300), st.sampled_from([1, 7, 384, 20_000]))
def test_dot_products_in_blocks_are_the_plain_ones(rows, others, width):
    draw = np.random.default_rng(0)
    a, b = (
        draw.random((count, width), np.float32) for count in (rows, min(others, 10**6 // width))
    )
    np.testing.assert_allclose(_product(a, b.T), a @ b.T, rtol=1e-3)
