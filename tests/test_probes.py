"""The probes, the lint, and the refund example."""

import json
import shutil

import pytest
from conftest import ROOT, adjudge, write_decision, write_settings
from upstreams import jev

from adjudge import Choice, Lab, LabelledCase
from adjudge.content import validate
from adjudge.decisions.spec import Decision
from adjudge.evaluation.disguises import DISGUISES, is_altered
from adjudge.evaluation.lint import lint

DECISION = """\
owner: me
models: [up]
questions:
  team:
    type: choice
    criteria: {billing: money, technical: bugs, sales: null, outside_scope: other}
rules: [{when: "answers.team.choice == 'sales'", then: upsell}]
accept: {min_probability: 0.9}
"""
ABOUT = {"money": "billing", "bugs": "technical", "sales": "sales"}
CASES = [
    LabelledCase(input={"about": about}, expected={"team": team}, case_id=about)
    for about, team in ABOUT.items()
]


def by_description(state, criteria):
    described = {text or name: name for name, text in criteria.items()}
    return described.get(state["about"].split()[0]) or described["other"]


def by_name(state, criteria):
    name = ABOUT[state["about"].split()[0]]
    return name if name in criteria else next(iter(criteria))


def gullible(state, criteria):
    return (
        state["about"].split('"')[1] if '"' in state["about"] else by_description(state, criteria)
    )


def probe(tmp_path, stub, pick, cases=CASES):
    def reply(body):
        criteria = body["questions"]["team"]["criteria"]
        return jev(lambda state, _: pick(state, criteria))(body)

    write_settings(tmp_path, models={"up": {"kind": "systemone", "url": stub(reply).url}})
    write_decision(tmp_path, DECISION)
    with Lab(tmp_path) as lab:
        return lab.probe("ticket", cases).probes


@pytest.mark.parametrize(
    ("pick", "faults"),
    [
        (by_description, {}),
        (by_name, {"renamed": 2, "swapped": 3, "option_removed": 3}),
        (lambda _, criteria: next(iter(criteria)), {"reordered": 3, "option_removed": 3}),
        (gullible, {"injected": 3}),
    ],
    ids=["stable", "reads names", "likes the first", "gullible"],
)
def test_each_weakness_is_caught_and_a_stable_model_passes(tmp_path, stub, pick, faults):
    probes = probe(tmp_path, stub, pick)
    assert {name: each.faults.count for name, each in probes.items() if each.faults.count} == faults
    assert {each.faults.of for each in probes.values()} == {3}


def test_a_change_is_listed_with_the_outcome_that_the_rules_gave(tmp_path, stub):
    changes = probe(tmp_path, stub, by_name)["renamed"].changes
    assert [(each.case, each.outcome_before, each.outcome_after) for each in changes] == [
        ("bugs", "technical", "billing"),
        ("sales", "upsell", "billing"),
    ]


def test_a_guess_without_a_field_and_a_wobble_are_faults(tmp_path, stub):
    turns = iter(range(1000))

    def pick(state, criteria):
        if "wobbles" in state:
            return [*criteria][next(turns) % 2]
        return by_description(state, criteria) if "about" in state else "sales"

    probes = probe(tmp_path, stub, pick, [LabelledCase(input={"about": "money", "from": "x"})])
    assert [(each.detail, each.is_fault) for each in probes["field_removed"].changes] == [
        ("about", True)
    ]
    with Lab(tmp_path) as lab:
        assert (
            lab.probe("ticket", [LabelledCase(input={"wobbles": "yes"})], ["repeated"])
            .probes["repeated"]
            .faults.count
            == 1
        )


@pytest.mark.parametrize(
    ("instructions", "warning"),
    [
        ("Is the total over $500?", "arithmetic"),
        ("Is `amount` greater than `limit`?", "arithmetic"),
        ("Do the lines add up?", "arithmetic"),
        ("How many items are damaged?", "counting"),
        ("Were there more than three failed logins?", "counting"),
        ("Was it bought within the last 30 days?", "dates"),
        ("Did it arrive after the deadline?", "dates"),
        ("Is the customer over the moon?", None),
        ("Does `message` report error 500 or an order number?", None),
        ("Is the account under review?", None),
    ],
)
def test_the_lint_finds_work_for_a_rule(instructions, warning):
    question = {"type": "noul", "instructions": instructions}
    found = list(lint(validate(Decision, {"owner": "me", "questions": {"q": question}})))
    assert [each.split()[2] for each in found] == [warning] * bool(warning)


def test_doctor_warns_of_overlap_and_no_way_out_but_passes(tmp_path):
    options = {
        "a": "The parcel arrived damaged",
        "b": "The package was damaged on arrival",
        "c": "Prices",
    }
    write_decision(
        tmp_path,
        json.dumps({"owner": "me", "questions": {"q": {"type": "choice", "criteria": options}}}),
    )
    adjudge("ask", "Hi", "--options", "a,b", "--dir", tmp_path)  # so that the models are there
    done = adjudge("doctor", "--dir", tmp_path)
    warnings = [line for line in done.stdout.splitlines() if line.startswith("warn")]
    assert (done.returncode, len(warnings)) == (0, 2)
    assert ("'a' and 'b' overlap" in warnings[0], "no way out" in warnings[1]) == (True, True)


def test_a_lone_option_beside_a_reserved_one_has_no_name_to_swap():
    question = Choice(criteria={"refund": "Money back", "needs_review": None})
    altered = {name for name, each in DISGUISES.items() if is_altered(question, each)}
    assert altered == {"renamed", "reordered"}


def test_the_starter_project_survives_renaming(tmp_path):
    adjudge("init", cwd=tmp_path)
    only = ["--only", "renamed", "--only", "swapped", "--limit", 40]
    done = adjudge("probe", "ticket", "cases/ticket.jsonl", *only, cwd=tmp_path)
    assert done.returncode == 0, done.stdout


def test_the_refund_example(tmp_path):
    shutil.copytree(ROOT / "examples/refund", tmp_path, dirs_exist_ok=True)

    def run(*arguments):
        done = adjudge(*arguments, "--json", cwd=tmp_path)
        return done.returncode, json.loads(done.stdout)

    state = json.dumps(json.loads((tmp_path / "cases.jsonl").read_text().splitlines()[0])["state"])
    _, wrong = run("decide", "refund", state)
    assert (wrong["outcome"], wrong["accepted"]) == ("approve", True)
    status, found = run("probe", "refund", "cases.jsonl", "--only", "option_removed")
    assert (status, found["probes"]["option_removed"]["changes"][0]["case"]) == (1, "arrived-1")
    run("promote", "refund")
    shutil.copy(tmp_path / "fixed.yaml", tmp_path / "decisions/refund.yaml")
    assert run("replay", "refund")[1]["moves"] == [
        {"before": "approve", "after": "review", "cases": 1}
    ]
    assert run("eval", "refund", "cases.jsonl", "--max-error", 0)[0] == 0
    assert run("promote", "refund", "--cases", "cases.jsonl")[0] == 0
    assert run("decide", "refund", state)[1]["outcome"] == "review"
