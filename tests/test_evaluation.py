"""`eval`, `compare` and their statistics, against values worked by hand or by scikit-learn."""

import json
import re
from itertools import product

import numpy as np
import pytest
from conftest import TICKET, adjudge, write_decision
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import binomtest
from sklearn import metrics
from sklearn.calibration import calibration_curve
from upstreams import free_port, jev

from adjudge import Adjudge, InvalidInput, Lab, LabelledCase
from adjudge.evaluation.comparing import add_up
from adjudge.evaluation.paths import Costs, Run
from adjudge.evaluation.statistics import mcnemar, paired_ratio_test, rate
from adjudge.learning.quality import quality
from adjudge.models.base import Reply
from adjudge.models.local import LocalModel

TEAMS = ["billing", "technical", "sales", "outside_scope"]
DECISION = TICKET.replace("sales: Prices and plans", "sales: Prices, outside_scope: null")


@pytest.fixture
def obedient(monkeypatch):
    """It answers as the message says: "sales 0.95", "billing 0.6 legal", "fail"."""

    def reply(query):
        top, *rest = query.state["message"].split()
        if top == "fail":
            return Reply(error="it is down")
        sure, legal = float(rest[0]), 0.99 if "legal" in rest else 0.01
        odds = {
            "team": [sure if t == top else (1 - sure) / 3 for t in TEAMS],
            "legal": [1 - legal, legal],
        }
        return Reply({name: each.answer(odds[name]) for name, each in query.questions.items()})

    monkeypatch.setattr(LocalModel, "answer", lambda _, queries: [*map(reply, queries)])
    monkeypatch.setattr(LocalModel, "warm", lambda _: None)


@pytest.fixture
def lab(tmp_path):
    write_decision(tmp_path, DECISION)
    with Lab(tmp_path) as opened:
        yield opened


def case(state, team, part=None, **more):
    return LabelledCase(input=state, expected={"team": team, **more}, slice=part)


def counts(columns):
    names = ("well_formed", "right", "accepted", "wrong_among_accepted")
    return [(getattr(columns, name).count, getattr(columns, name).of) for name in names]


def test_the_columns_are_separate(lab, obedient, tmp_path):
    cases = [
        case("billing 0.95", "billing"),
        case("billing 0.6", "billing"),  # right, not accepted
        case("sales 0.95", "billing", "adversarial"),  # accepted, wrong
        case("sales 0.95 legal", "sales", "adversarial", legal=False),  # right, wrong outcome
        case("sales 0.95 legal", "sales", legal=True),
        case("fail", "sales"),
        case("outside_scope 0.7", "outside_scope"),
        case("billing 0.99", "outside_scope"),
        case({"subject": "No message"}, "needs_evidence"),
        case({"message": "billing 1", "refund": 900}, "billing"),  # a rule leaves it to a person
        LabelledCase(input="billing 1"),
    ]
    found = lab.evaluate("ticket", cases)
    assert counts(found.overall) == [(9, 10), (6, 9), (5, 10), (3, 5)]
    assert found.accuracy == 6 / 9
    assert counts(found.slices["adversarial"]) == [(2, 2), (1, 2), (2, 2), (2, 2)]
    assert {n: e.cases for n, e in found.slices.items()} == {
        "adversarial": 2,
        "missing_state": 1,
        "routine": 7,
    }
    assert {n: (e.count, e.of) for n, e in found.recall.items()} == {
        "outside_scope": (1, 2),
        "needs_evidence": (1, 1),
    }
    assert (found.questions["legal"].count, found.questions["legal"].of) == (1, 2)
    assert [each["case"] for each in found.mistakes] == ["case 3", "case 4", "case 6", "case 8"]
    assert "it is down" in found.notes[0]
    with Adjudge(tmp_path) as judge:
        assert (judge.verdicts(), judge.status("ticket").labels) == ([], 0)


def test_accuracy_confusions_and_calibration_are_scikit_learns(lab, obedient):
    lot = np.random.default_rng(0)
    sure, tops = lot.uniform(0.3, 1, 400), lot.choice(TEAMS[:3], 400)
    truths = np.where(lot.random(400) < sure**2, tops, lot.choice(TEAMS[:3], 400))
    truths = truths.astype(object)
    truths[:3] = "outside_scope"
    found = lab.evaluate(
        "ticket", [case(f"{a} {p}", str(t)) for a, p, t in zip(tops, sure, truths, strict=True)]
    )
    assert found.accuracy == pytest.approx(metrics.accuracy_score(truths, tops))
    assert found.slices["rare"].cases == 3
    matrix = metrics.confusion_matrix(truths, tops, labels=TEAMS)
    assert {(c.truth, c.chosen): c.cases for c in found.quality.confusions} == {
        (TEAMS[t], TEAMS[c]): matrix[t, c] for t, c in np.argwhere(matrix) if t != c
    }
    right, mean = calibration_curve(truths == tops, sure, n_bins=10)
    bands = found.quality.calibration
    assert [each.right for each in bands] == pytest.approx(right)
    assert [each.probability for each in bands] == pytest.approx(mean)
    sizes = np.histogram(sure, np.linspace(0.3, 1, 8))[0]
    assert found.quality.calibration_error == pytest.approx(sizes @ abs(right - mean) / 400)


def test_the_share_within_a_bound_never_parts_equal_cases():
    sureness, chosen = [0.9] * 8 + [0.8] * 2 + [-1], "aaaaaaaaaba"
    found = quality(sureness, chosen, "a" * 11).trade_off
    assert (found["0.05"], found["0.1"]) == pytest.approx((8 / 11, 10 / 11), abs=1e-4)


@given(st.integers(0, 300), st.integers(0, 300))
def test_intervals_and_mcnemar_are_exact(count, others):
    if of := count + others:
        exact = binomtest(count, of)
        assert (rate(count, of).low, rate(count, of).high) == pytest.approx(
            exact.proportion_ci(), abs=1e-8
        )
        assert mcnemar(count, others) == pytest.approx(exact.pvalue)


def test_the_paired_test_matches_every_possible_swap():
    one = np.array([[1, 1], [5, 0], [1, 1], [9, 0], [4, 0], [1, 1], [6, 0], [2, 1]], float)
    other = np.array([[1, 1], [1, 1], [2, 1], [1, 1], [4, 0], [3, 0], [1, 1], [1, 1]], float)

    def gap(swaps):
        a, b = (
            np.where(np.array(swaps)[:, None], x, y).sum(axis=0)
            for x, y in [(other, one), (one, other)]
        )
        return abs(a[0] * b[1] - b[0] * a[1])

    exact = np.mean([gap(swaps) >= gap([0] * 8) for swaps in product([0, 1], repeat=8)])
    assert paired_ratio_test(one, other) == pytest.approx(exact, abs=0.015)
    assert paired_ratio_test(one, one) == 1


def test_the_bill_by_hand():
    runs = [
        Run("approve", True, ms=100, cost=0.01, retries=2),
        Run("approve", True, ms=200, cost=0.01, escalated=True),  # should be deny
        Run("deny", True, ms=300, cost=0.02),  # should be approve
        Run("deny", True, ms=400, cost=0.02),
        Run("needs_review", False, well_formed=False, ms=1000),
    ]
    costs = Costs(
        hourly_rate=60,
        review_minutes=3,
        recovery_minutes=10,
        wrong_branch={"deny > approve": 80, "approve": 50, "any": 5},
    )
    totals, _ = add_up(runs, ["approve", "deny", "approve", "deny", "deny"], costs)
    assert (totals.review_minutes, totals.recovery_minutes, totals.people_cost) == (3, 20, 23)
    assert (totals.wrong_branch_cost, totals.retries, totals.escalations) == (85, 2, 1)
    assert totals.cost_per_correct == pytest.approx((0.06 + 23 + 85) / 2)
    assert totals.seconds_per_correct == pytest.approx((2 + 23 * 60) / 2)
    assert (totals.p50_ms, totals.p95_ms) == pytest.approx((300, 880))


def test_paths_are_compared_and_noise_is_called_noise(lab, obedient):
    cases = [case(f"{t} {0.95 if n % 2 else 0.5} {n}", t) for n in range(20) for t in TEAMS[:3]]

    def oracle(state):
        return state["message"].split()[0]

    def nearly(state):
        return {"outcome": "nonsense" if state["message"] == "sales 0.5 0" else oracle(state)}

    paths = {
        "rules": {"models": []},
        "local": {},
        "lax": {"min_probability": 0.4, "models": "learned"},
    }
    found = lab.compare(
        "ticket", cases, paths | {"oracle": {"call": oracle}, "nearly": {"call": nearly}}
    )
    assert (found.best, "not been fitted" in found.paths["lax"].not_run) == ("oracle", True)
    assert found.paths["rules"].totals.cost_per_correct is None
    local, almost = found.paths["local"], found.paths["nearly"]
    assert (local.totals.cost_per_correct, local.against_best.cost_is_noise) == (1, False)
    assert (almost.totals.well_formed.count, almost.against_best.cost_is_noise) == (59, True)
    assert set(local.runs_on["local"]) == {"weights", "quantisation", "runtime"}


def test_the_ready_comparison_says_which_paths_were_not_run(tmp_path, stub):
    def haiku(body):
        keys = body["output_config"]["format"]["schema"]["required"]
        given = (
            {"text": "Dear customer"}
            if keys == ["text"]
            else {k: float(k == keys[0]) for k in keys}
        )
        text = [{"type": "text", "text": json.dumps(given)}]
        return {
            "model": "haiku",
            "content": text,
            "stop_reason": "end_turn",
            "usage": {"input_tokens": 1000},
        }

    write_decision(tmp_path, TICKET.replace("accept: {min_probability: 0.9}", ""))
    assert adjudge("init", "--comparison", "--dir", tmp_path).returncode == 0
    plan, urls = (
        tmp_path / "compare.yaml",
        iter([stub(jev()).url, stub(haiku).url, f"http://127.0.0.1:{free_port()}"]),
    )
    plan.write_text(re.sub(r'url: ".*?"', lambda _: f'url: "{next(urls)}"', plan.read_text()))
    (tmp_path / "cases.csv").write_text("message,team\nOne,billing\nTwo,sales\n")
    keys = {"TYPESAFE_API_KEY": "a", "ANTHROPIC_API_KEY": "b"}
    command = ["compare", "ticket", tmp_path / "cases.csv", "--dir", tmp_path]
    paths = json.loads(adjudge(*command, "--json", env=keys).stdout)["paths"]
    totals = paths["Jev and a writer"]["totals"]
    assert totals["model_cost"] == pytest.approx(2 * (0.000042 + 0.001))
    assert (totals["correct_accepted"]["count"], totals["wrong_branch_cost"]) == (1, 10)
    assert paths["Haiku 4.5"]["runs_on"] == {"haiku": {"weights": "haiku"}}
    assert "cannot be reached" in paths["Qwen3, not thinking"]["not_run"]
    said = adjudge(*command, env=dict.fromkeys(keys, "")).stdout
    assert "Haiku 4.5 was not run. haiku: the variable ANTHROPIC_API_KEY is not set" in said


def test_a_callable_from_the_command_line(tmp_path):
    write_decision(tmp_path, TICKET)
    (tmp_path / "ours.py").write_text("def route(state):\n    return 'Sales'\n")
    (tmp_path / "cases.csv").write_text("message,team\nOne,billing\nTwo,sales\n")
    paths = ["--path", "ours:route", "--path", "absent:route"]
    done = adjudge("compare", "ticket", tmp_path / "cases.csv", *paths, "--json", "--dir", tmp_path)
    found = json.loads(done.stdout)["paths"]
    assert found["ours:route"]["totals"]["correct_accepted"]["value"] == 0.5
    assert "cannot be imported" in found["absent:route"]["not_run"]


def test_eval_as_a_check_with_a_page_that_stands_alone(tmp_path):
    write_decision(tmp_path, TICKET)
    file, page = tmp_path / "cases.csv", tmp_path / "report.html"
    file.write_text("Message,Team,slice\nI was billed twice,Billing,a\nIt crashes,sales,<script>\n")
    command = ["eval", "ticket", file, "--dir", tmp_path]
    done = adjudge(*command, "--min-accuracy", 0.5, "--json", "--html", page)
    assert (done.returncode, json.loads(done.stdout)["accuracy"]) == (0, 0.5)
    html = page.read_text()
    assert ("<svg" in html, "&lt;script&gt;" in html) == (True, True)
    assert not re.search(r"<script|<link|src=|href=|url\(", html)
    for limits in (["--min-accuracy", 0.5, "--each-slice"], ["--min-outside-scope", 0.1]):
        done = adjudge(*command, *limits)
        assert (done.returncode, "FAIL" in done.stdout) == (1, True)
    file.write_text("message,team\nOne,billing\nTwo,salse\n")
    done = adjudge(*command)
    assert (done.returncode, "line 3" in done.stderr, "'sales'?" in done.stderr) == (2, True, True)


def test_a_file_with_no_labels_says_how_to_name_their_column(lab):
    with pytest.raises(InvalidInput, match="--map"):
        lab.evaluate("ticket", [LabelledCase(input="Hi")])
