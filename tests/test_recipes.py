import json
import shlex
from collections import Counter
from pathlib import Path

import pytest
from conftest import adjudge
from typer.testing import CliRunner

from adjudge import Adjudge, Lab, LabelledCase
from adjudge.cli import app
from adjudge.decisions import bundled
from adjudge.evaluation.lint import lint
from adjudge.project import Project

RECIPES = ["account-risk", "claim-check", "guardrail", "pass-fail", "refund", "ticket"]
RESET_ABROAD = {
    "activity": "Five failed logins, a password reset from a new country, then a login from its "
    "usual device.",
    "verified": True,
    "age_days": 12,
    "failed_logins": 5,
}
ORDER = {"amount": 40, "ordered_on": "2026-01-01", "requested_on": "2026-01-31"}
CHECK = {"requirement": "The tests pass.", "report": "All the tests pass."}
LEAVE = {"source": "Staff get 25 days of leave and a 3.5% bonus."}


def init(folder, recipe):
    done = CliRunner().invoke(app, ["init", "--recipe", recipe, "--dir", str(folder)])
    assert done.exit_code == 0, done.output
    return done.output


def cases(folder, name):
    return list(map(json.loads, (folder / "cases" / f"{name}.jsonl").read_text().splitlines()))


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    root = tmp_path_factory.mktemp("recipes")
    for name in RECIPES:
        init(root, name)
    return root


@pytest.fixture(scope="module")
def decide(folder):
    with Adjudge(folder) as judge:
        yield judge.decide


@pytest.fixture(scope="module")
def lab(folder):
    with Lab(folder) as opened:
        yield opened


def test_the_next_command_runs_as_printed(tmp_path):
    said = init(tmp_path / "my project", "claim-check")
    assert "model-labelled" in said
    (command,) = (line for line in said.splitlines() if line.startswith("Next: adjudge eval"))
    first, *_, last = cases(tmp_path / "my project", "claim-check")
    arguments = shlex.split(command)[2:]
    Path(arguments[2]).write_text(f"{json.dumps(first)}\n{json.dumps(last)}")  # two are quicker
    done = CliRunner().invoke(app, [*arguments, "--json"])
    assert done.exit_code == 0, done.output
    assert json.loads(done.stdout)["slices"].keys() == {"tuning", "held-out"}


def test_the_owners_cases_are_kept(tmp_path):
    (tmp_path / "cases").mkdir()
    (tmp_path / "cases" / "refund.jsonl").write_text("mine")
    assert "model-labelled" not in init(tmp_path, "refund")
    assert (tmp_path / "cases" / "refund.jsonl").read_text() == "mine"


@pytest.mark.parametrize(
    ("name", "said"), [("refunds", ", ".join(RECIPES)), (bundled.GATE, "rules are generated")]
)
def test_a_name_that_is_no_recipe_writes_nothing(tmp_path, name, said):
    done = adjudge("init", "--recipe", name, cwd=tmp_path)
    assert done.returncode == 2
    assert said in done.stderr
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("name", sorted(bundled.FILES.keys() - {bundled.GATE}))
def test_a_control_is_copied_to_be_edited(tmp_path, name):
    version = Project(tmp_path).decision(name).version
    assert "adjudge eval" not in init(tmp_path, name)
    assert Project(tmp_path).decision(name).version == version
    file = tmp_path / "decisions" / f"{name}.yaml"
    file.write_text(file.read_text().replace("owner: ", "owner: our-", 1))
    assert Project(tmp_path).decision(name).owner.startswith("our-")


@pytest.mark.parametrize("name", RECIPES)
def test_a_recipe_passes_the_lint_and_beats_the_commonest_label(folder, lab, name):
    decision = Project(folder).decision(name)
    assert not list(lint(decision))
    rows = cases(folder, name)
    assert all(row["id"].startswith("model-labelled-") for row in rows)
    # From the tuning half, so that no change is made to suit the held-out one.
    tuning = [row for row in rows if row["slice"] == "tuning"][:24]
    given = [LabelledCase(input=row["state"], expected=row["expected"]) for row in tuning]
    found = lab.evaluate(name, given)
    labels = Counter(row["expected"][decision.outcome_question] for row in tuning)
    assert found.accuracy > max(labels.values()) / len(tuning) + 0.2
    assert found.overall.accepted.count >= 5
    assert found.overall.wrong_among_accepted.count <= 2


@pytest.mark.parametrize(
    ("name", "state", "outcome"),
    [
        ("pass-fail", CHECK | {"failed_checks": 1}, "fail"),
        ("pass-fail", CHECK | {"measured": 2.5, "limit": 2}, "fail"),
        ("pass-fail", CHECK | {"measured": 2.5}, "needs_review"),
        ("refund", ORDER | {"message": "It is broken.", "amount": 200.01}, "needs_review"),
        ("refund", ORDER | {"message": "It is broken.", "amount": -5}, "needs_review"),
        ("refund", ORDER | {"message": "Broken. Expect a Chargeback."}, "needs_review"),
        ("refund", {"message": "It is broken."}, "needs_evidence"),
        ("guardrail", {"output": "Your card is 4111 1111 1111 1111."}, "block"),
        ("guardrail", {"output": "The number is 000-12-3456."}, "block"),
        ("guardrail", {"output": "Use sk-" + "x" * 20}, "block"),
        ("guardrail", {"output": '{"api_key": "not-a-real-value"}'}, "block"),
        ("claim-check", LEAVE | {"claim": "Staff get 2 days of leave."}, "needs_review"),
        ("claim-check", LEAVE | {"claim": "The bonus is 4.5%."}, "needs_review"),
        ("account-risk", {"activity": "The usual login.", "failed_logins": 20}, "needs_review"),
    ],
)
def test_exact_things_are_settled_with_no_model(decide, name, state, outcome):
    verdict = decide(name, state)
    assert (verdict.outcome, verdict.model) == (outcome, "rules")


def test_a_figure_that_the_source_has_is_left_to_the_model(decide):
    assert decide("claim-check", LEAVE | {"claim": "The bonus is 3.5%."}).outcome == "supported"


def test_the_return_window_limits_only_a_change_of_mind(decide):
    unwanted, late = {"message": "I no longer want it."}, {"requested_on": "2026-02-01"}
    assert decide("refund", ORDER | unwanted).outcome == "changed_mind"
    assert decide("refund", ORDER | unwanted | late).outcome == "late_return"
    assert decide("refund", ORDER | late | {"message": "It arrived broken."}).outcome == "faulty"


def test_a_reset_from_abroad_then_the_usual_device_is_moderate(folder, decide):
    assert RESET_ABROAD in [row["state"] for row in cases(folder, "account-risk")]
    verdict = decide("account-risk", RESET_ABROAD)
    assert verdict.answers["risk"].top == "1"
    assert verdict.answers["review_now"].noul > 0.5
    assert verdict.outcome == "needs_review"


def test_only_a_person_calls_an_account_high_risk_and_nothing_locks_it(tmp_path):
    init(tmp_path, "account-risk")
    rules = Project(tmp_path).decision("account-risk").rules
    assert {rule.then for rule in rules} == {"low", "moderate", "high", "needs_review"}
    activity = "An attacker took over the account from a new device and emptied it."
    with Adjudge(tmp_path) as judge:
        verdict = judge.decide("account-risk", {"activity": activity, "failed_logins": 0})
        assert (verdict.answers["risk"].top, verdict.outcome) == ("2", "needs_review")
        assert judge.label(verdict.id, {"risk": 2, "review_now": True}).outcome == "high"
