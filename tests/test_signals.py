import math

import pytest
from conftest import write_decision, write_settings

from adjudge import Adjudge, ConfigError, Lab, Noul
from adjudge.project import Project

HEAD = "owner: tests\naccept: advisory\naudit_rate: 0\nquestions:\n  q:\n"


def decide(folder, question, *states):
    write_decision(folder, HEAD + question)
    with Adjudge(folder) as judge:
        return [judge.decide("ticket", state).scores for state in states]


def test_fields_add_to_the_log_odds_of_yes(tmp_path):
    question = "    {type: noul, instructions: Risky, signals: {bias: -1, tries: 0.5, abroad: 2}}"
    given, missing = decide(tmp_path, question, {"tries": 4, "abroad": True}, {"other": 1})
    assert given["yes"] == pytest.approx(1 / (1 + math.exp(-3)))
    assert missing["yes"] == pytest.approx(1 / (1 + math.exp(1)))


def test_a_shared_weight_pushes_up_a_scale(tmp_path):
    question = "    {type: score, criteria: [low, mid, high], signals: {tries: 1}}"
    (scores,) = decide(tmp_path, question, {"tries": 2})
    assert scores["2"] / scores["1"] == pytest.approx(math.exp(2))
    assert scores["1"] / scores["0"] == pytest.approx(math.exp(2))


def test_entails_reads_one_field_against_another(tmp_path):
    question = "    {type: noul, instructions: Shown, signals: {'entails(source, claim)': 1}}"
    source = "The parcel left the depot on Monday and has not arrived."
    claims = ["The parcel has left the depot.", "The parcel was delivered."]
    true, false = decide(tmp_path, question, *({"source": source, "claim": c} for c in claims))
    assert true["yes"] > 0.5 > 0.05 > false["yes"]


def test_near_reads_options_that_come_with_the_case(tmp_path):
    question = "    {type: choice, criteria_from: to, signals: {'near(text, option.about)': 20}}"
    options = {"a": {"about": "Rain and wind"}, "b": {"about": "Invoices and refunds"}}
    (scores,) = decide(tmp_path, question, {"text": "I was billed twice", "to": options})
    assert scores["b"] > 0.9


def test_reading_alone_gives_the_ordinary_answer(tmp_path):
    question = "    {type: choice, criteria: [billing, outage]%s}"
    (plain,) = decide(tmp_path, question % "", "I was billed twice")
    (weighed,) = decide(tmp_path, question % ", signals: {reading: 1}", "I was billed twice")
    assert weighed == pytest.approx(plain, abs=1e-4)


@pytest.mark.parametrize(
    ("question", "message"),
    [
        ("{type: noul, instructions: x, signals: {'close(a, b)': 1}}", "a term is"),
        ("{type: choice, criteria: [a, b], signals: {bias: 1}}", "a weight for each option"),
        ("{type: choice, criteria: [abc, b], signals: {bias: {abd: 1}}}", "Did you mean 'abc'"),
        ("{type: noul, instructions: x, signals: {n: 1}}\nstate: [m]", "list it under `state`"),
    ],
)
def test_a_mistake_is_named_with_its_line(tmp_path, question, message):
    write_decision(tmp_path, f"{HEAD}    {question}")
    with pytest.raises(ConfigError, match=rf"ticket.yaml:\d: .*{message}"):
        Project(tmp_path).decision("ticket")


def test_a_question_without_signals_keeps_its_fingerprint(tmp_path):
    write_decision(tmp_path, HEAD + "    {type: noul, instructions: Risky}")
    owned = Project(tmp_path).decision("ticket").questions["q"]
    assert owned.fingerprint == Noul(instructions="Risky").fingerprint


def test_an_upstream_is_not_sent_the_signals(tmp_path, stub):
    reply = {"model": "m", "answers": {"q": {"type": "noul", "noul": 0.9}}, "usage": {}}
    upstream = stub(lambda *_: reply)
    models = {"up": {"kind": "systemone", "url": upstream.url}}
    write_settings(tmp_path, models=models, default_models=["up"])
    question = "    {type: noul, instructions: Risky, signals: {tries: 1}}"
    assert decide(tmp_path, question, {"tries": 1})[0]["yes"] == 0.9
    assert upstream.posts[0]["questions"] == {"q": {"type": "noul", "instructions": "Risky"}}


def test_renaming_options_carries_their_weights(tmp_path):
    question = "    {type: choice, criteria: [billing, outage], signals: {down: {outage: 9}}}"
    write_decision(tmp_path, HEAD + question)
    file = tmp_path / "cases.jsonl"
    file.write_text('{"state": {"text": "I was billed twice", "down": true}}\n')
    with Lab(tmp_path) as lab:
        report = lab.probe("ticket", file)
    renamed = report.probes["renamed"]
    assert (renamed.faults.of, renamed.changes) == (1, [])
