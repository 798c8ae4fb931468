"""Earning, serving under and losing a certificate, on the real models."""

import random
import shutil
import subprocess
import sys
from contextlib import closing

import pytest
from conftest import ROOT, labelled, sql_editor, write_decision
from tickets import tickets

from adjudge import Adjudge, Case, InvalidInput, LabelledCase
from adjudge.decisions.cover import MAX_UNCHECKED
from adjudge.embedded import deciding

TICKETS = tickets()
TRUTH = dict(TICKETS)
TRAFFIC = TICKETS[700:]
DECISION = """\
owner: me
questions:
  team: {type: choice, criteria: [repairs, rent, tenancy, neighbours]}
audit_rate: 1
"""


def decide(judge, rows):
    return judge.decide_many("d", [Case(input=message) for message, _ in rows])


def answer_sample(judge, rows, count, skip=lambda n: False):
    audits = judge.sample("d", [Case(input=message) for message, _ in rows], count).audits
    assert len(set(audits.values())) == count
    cases = [
        LabelledCase(input="", audit_id=audit_id, expected={"team": rows[index][1]})
        for n, (index, audit_id) in enumerate(audits.items())
        if not skip(n)
    ]
    assert judge.add_labels("d", cases).audits_answered == len(cases)


@pytest.fixture(autouse=True)
def seeded(monkeypatch):
    monkeypatch.setattr(deciding, "draws", random.Random(0))


@pytest.fixture
def fresh(tmp_path):
    write_decision(tmp_path, DECISION, "d")
    with Adjudge(tmp_path) as judge:
        yield judge


@pytest.fixture(scope="module")
def earned(tmp_path_factory):
    folder = tmp_path_factory.mktemp("certified")
    write_decision(folder, DECISION, "d")
    with Adjudge(folder) as judge:
        reserved = judge.add_labels("d", labelled(TICKETS[:700]), random_sample=True).reserved
        status = judge.learn("d")
    assert status.certificate.cases == reserved == 700 - status.heads["team"].labels
    return folder


@pytest.fixture
def certified(earned, tmp_path):
    shutil.copytree(earned, tmp_path, dirs_exist_ok=True)
    with Adjudge(tmp_path) as judge:
        yield judge


def test_a_certificate_accepts_most_cases_within_its_bound(certified):
    verdicts = decide(certified, TRAFFIC[:150])
    accepted = [(v, team) for v, (_, team) in zip(verdicts, TRAFFIC, strict=False) if v.accepted]
    assert len(accepted) > 120
    assert all(verdict.certified and verdict.audit for verdict, _ in accepted)
    assert sum(verdict.outcome != team for verdict, team in accepted) <= 0.05 * len(accepted)
    assert certified.status("d").trade_off["0.05"] > 0.8


def test_learning_again_on_the_same_evidence_makes_no_new_attempt(certified):
    before = certified.status("d")
    assert certified.add_labels("d", labelled(TICKETS[:700]), random_sample=True).imported == 0
    after = certified.learn("d")
    assert (after.certificate, after.history) == (before.certificate, before.history)


def test_the_certified_model_serves_until_its_successor_is_certified(certified):
    before = certified.status("d")
    wrong = [(message, "rent") for message, _ in TRAFFIC]
    certified.add_labels("d", labelled(wrong))
    after = certified.learn("d")
    assert after.history[-1]["kind"] == "not_certified"
    assert (after.model, after.certificate) == (before.model, before.certificate)


def test_a_certificate_is_for_one_version(certified, tmp_path):
    write_decision(tmp_path, DECISION.replace("choice,", "choice, instructions: 'Who?',"), "d")
    pending = certified.decide("d", TICKETS[0][0], case_id="1")
    assert (pending.accepted, "has changed" in pending.reason) == (False, True)
    assert certified.learn("d").certificate.attempt == 2
    assert certified.decide("d", TICKETS[0][0], case_id="1").id != pending.id


def test_labels_that_are_not_a_fair_sample_never_certify(fresh, tmp_path):
    write_decision(tmp_path, DECISION.replace("audit_rate: 1", ""), "d")
    fresh.add_labels("d", labelled(TICKETS[:300]))
    assert fresh.learn("d").audits_needed == 63
    verdicts = fresh.decide_many("d", [Case(input=m) for m, _ in TRAFFIC[:400]], queue=True)
    assert verdicts[0].reason == "No certificate yet: 63 more audited labels at best."
    audits = [(v, team) for v, (_, team) in zip(verdicts, TRAFFIC, strict=False) if v.audit]
    assert 95 < len(audits) < 145
    for verdict, (_, team) in zip(verdicts, TRAFFIC, strict=False):
        if not verdict.audit:
            fresh.label(verdict.id, {"team": team})
    status = fresh.learn("d")
    assert (status.certified, status.label_next[0].id) == (False, audits[0][0].id)
    for verdict, team in audits[:22]:
        fresh.label(verdict.id, {"team": team})
    assert "41 more audited labels" in fresh.decide("d", TICKETS[0][0]).reason
    for verdict, team in audits[22:]:
        fresh.label(verdict.id, {"team": team})
    assert fresh.learn("d").certificate.cases == len(audits)


def test_audited_rows_are_taken_out_of_training(fresh):
    fresh.add_labels("d", labelled(TICKETS[:500]))
    answer_sample(fresh, TICKETS[:500], 150)
    status = fresh.learn("d")
    assert (status.certificate.cases, status.heads["team"].labels) == (150, 350)


def test_skipped_audits_earn_nothing(fresh):
    fresh.add_labels("d", labelled(TICKETS[:300]))
    answer_sample(fresh, TRAFFIC, 200, skip=lambda n: n % 8 == 7)
    status = fresh.learn("d")
    assert (status.certified, "oldest open audits" in status.reason) == (False, True)


def test_copies_of_a_few_rows_earn_nothing(fresh):
    fresh.add_labels("d", labelled(TICKETS[:40] * 25), random_sample=True)
    assert not fresh.learn("d").certified


def test_a_frequent_case_that_the_model_gets_wrong_counts_each_time(fresh):
    fresh.add_labels("d", labelled(TICKETS[:300]))
    message, team = TRAFFIC[0]
    rows = TRAFFIC[1:211] + [(message, "rent" if team != "rent" else "repairs")] * 90
    answer_sample(fresh, rows, 300)
    fresh.learn("d")
    assert not fresh.decide("d", message).accepted


def test_audits_alone_both_train_and_certify(fresh):
    answer_sample(fresh, TICKETS, 400)
    status = fresh.learn("d")
    assert (status.heads["team"].labels, status.certificate.cases) == (200, 200)


def test_a_partly_labelled_file_is_not_taken_for_a_random_sample(fresh):
    cases = labelled(TICKETS[:50]) + [LabelledCase(input=message) for message, _ in TRAFFIC[:50]]
    with pytest.raises(InvalidInput, match="50 rows have no label"):
        fresh.add_labels("d", cases, random_sample=True)
    assert fresh.status("d").labels == 0


def test_correcting_the_labels_that_it_rested_on_withdraws_it_for_good(certified):
    corrected = [(m, "tenancy" if team == "neighbours" else team) for m, team in TICKETS[:700]]
    certified.add_labels("d", labelled(corrected))
    assert certified.learn("d").withdrawal
    answer_sample(certified, TICKETS[:700], 200)  # the old file, with its old answers
    assert not certified.learn("d").certified


def test_an_update_to_a_case_keeps_its_audit(certified, monkeypatch):
    assert certified.decide("d", TRAFFIC[0][0], case_id="1").audit
    monkeypatch.setattr(deciding, "audit_rate", lambda *_: 0)
    assert certified.decide("d", TRAFFIC[0][0] + " Still waiting.", case_id="1").audit
    assert certified.status("d").open_audits == 1


def test_shuffled_labels_certify_nothing(fresh):
    teams = random.Random(0).sample([team for _, team in TICKETS], 600)
    fresh.add_labels("d", labelled(zip(TRUTH, teams, strict=False)), random_sample=True)
    status = fresh.learn("d")
    assert (status.certified, "does not prove" in status.reason) == (False, True)
    assert not any(verdict.accepted for verdict in decide(fresh, TRAFFIC[:20]))


def test_the_zero_shot_model_can_be_certified(fresh, tmp_path):
    text = "owner: me\nquestions: {team: {type: choice, criteria: [repairs, rent]}}\nmodels: local"
    write_decision(tmp_path, f"{text}\naccept: {{max_error: 0.15}}", "d")
    answer_sample(fresh, [row for row in TICKETS if row[1] in ("repairs", "rent")], 120)
    assert list(fresh.learn("d").certificate.models) == ["local"]
    assert fresh.decide("d", "I paid the rent twice").certified


def test_drift_withdraws_the_certificate_until_later_cases_earn_a_new_one(certified, tmp_path):
    def after_the_change(rows):
        return [(message, "tenancy" if team == "neighbours" else team) for message, team in rows]

    audits = 0
    for message, team in after_the_change(TRAFFIC):
        with Adjudge(tmp_path) as restarted:
            verdict = restarted.decide("d", message)
            if "withdrawn" in verdict.reason:
                break
            restarted.label(verdict.id, {"team": team})
            audits += 1
    assert 5 <= audits < 80
    status = certified.learn("d")
    assert not status.certified and "were wrong" in status.withdrawal
    assert "withdrawn" in [event["kind"] for event in status.history]
    assert not any(verdict.accepted for verdict in decide(certified, TICKETS[:5]))

    certified.add_labels("d", labelled(after_the_change(TICKETS[:700])))
    assert not certified.learn("d").certified
    answer_sample(certified, after_the_change(TRAFFIC[100:]), 250)
    assert certified.learn("d").certificate.cases == 250


def test_a_fresh_sample_that_breaks_the_bound_withdraws_it(certified):
    certified.add_labels("d", labelled((m, "rent") for m, _ in TRAFFIC[:150]), random_sample=True)
    status = certified.learn("d")
    assert (status.certified, "fails its bound" in status.reason) == (False, True)


def test_unanswered_audits_pause_the_certificate(certified):
    verdicts = decide(certified, TRAFFIC[: MAX_UNCHECKED + 60])
    paused = certified.decide("d", TICKETS[0][0])
    assert (paused.accepted, "paused" in paused.reason) == (False, True)
    for verdict, (_, team) in zip(verdicts[:80], TRAFFIC, strict=False):
        certified.label(verdict.id, {"team": team})
    assert certified.status("d").certified


def test_so_does_one_that_has_waited_a_week(certified, tmp_path):
    decide(certified, TRAFFIC[:10])
    with closing(sql_editor(tmp_path)) as sql:
        sql.execute("UPDATE examples SET ts = '2020-01-01' WHERE claimed <> ''")
    assert "over 7 days" in certified.status("d").reason


def test_the_example_plays_the_whole_loop():
    done = subprocess.run(
        [sys.executable, ROOT / "examples/loop/play.py"], capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr
    steps = ["Left out of `state`: 'Assignee'", "Certified at max_error 0.05", "was withdrawn"]
    assert [step for step in steps if step in done.stdout] == steps
