"""Holdouts, replay, shadows, promotion and rollback."""

import json
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest
from conftest import (
    TICKET,
    adjudge,
    eventually,
    labelled,
    serving,
    sql_editor,
    write_decision,
    write_settings,
)
from tickets import tickets
from upstreams import jev

from adjudge import Adjudge, Case, InvalidInput, Lab, LabelledCase

TICKETS = tickets()
HOUSING = (
    "owner: me\nquestions: {team: {type: choice, criteria: [repairs, rent, tenancy, neighbours]}}\n"
)
TERMS = {"labelled_by": "a model", "consent": "made up for tests"}


def with_rule(rule):
    return TICKET.replace("rules:\n", f"rules:\n  - {rule}\n")


@pytest.fixture
def lab(tmp_path):
    with Lab(tmp_path) as opened:
        yield opened


def test_replay_reuses_answers_where_only_rules_changed(judge, lab, script, tmp_path):
    cases = [Case(input={"message": "Hi", "refund": 100 * n}, case_id=n) for n in range(8)]
    verdicts = judge.decide_many("ticket", cases)
    judge.label(verdicts[0].id, {"team": "sales"})
    judge.label(verdicts[4].id, {"team": "billing"})
    script.asked.clear()
    assert (lab.replay("ticket").changed, lab.replay("ticket").replayed) == (0, 8)

    rule = """{when: "answers.team.choice == 'billing' && state.refund > 350", then: senior}"""
    write_decision(tmp_path, with_rule(rule))
    found = lab.replay("ticket")
    assert (found.changed, found.answers_reused, script.asked) == (2, 6, [])
    assert [(each["case_id"], each["after"]) for each in found.changes] == [
        ("5", "senior"),
        ("4", "senior"),
    ]
    sides = [
        (s.to_review.count, s.wrong_among_accepted.count, s.wrong_among_accepted.of)
        for s in (found.before, found.after)
    ]
    assert sides == [(2, 1, 2), (2, 2, 2)]

    write_decision(tmp_path, TICKET.replace("> 500", "> 600"))  # one case now needs a model
    assert (lab.replay("ticket", most_asked=0).replayed, script.asked) == (7, [])
    found = lab.replay("ticket")
    assert (found.changed, found.after.to_review.count, len(script.asked)) == (1, 1, 1)

    write_decision(tmp_path, TICKET.replace("Which team", "Who"))
    script["team"] = [0.02, 0.96, 0.02]
    assert (lab.replay("ticket").models_asked, lab.replay("ticket").changed) == (6, 6)
    assert judge.status("ticket").verdicts == 8


def test_replay_holds_certified_verdicts_to_their_own_threshold_and_doubts(tmp_path, lab):
    write_decision(tmp_path, HOUSING)
    with Adjudge(tmp_path) as judge:
        judge.add_labels("ticket", labelled(TICKETS[:500]), random_sample=True)
        assert judge.learn("ticket").certified
        texts = [message for message, _ in TICKETS[500:540]] + ["Who won the match last night?"]
        verdicts = judge.decide_many("ticket", [Case(input=each) for each in texts])
    write_decision(
        tmp_path, f"""{HOUSING}rules: [{{when: "answers.team.choice == 'rent'", then: finance}}]"""
    )
    found = lab.replay("ticket")
    assert found.changed == sum(each.outcome == "rent" for each in verdicts) > 0
    assert found.before.to_review == found.after.to_review
    assert found.after.to_review.count > 0
    assert found.notes == []

    write_decision(tmp_path, f"{HOUSING}accept: {{max_error: 0.1}}")
    found = lab.replay("ticket")
    assert (found.changed, "keep the threshold" in found.notes[0]) == (0, True)


def test_replay_lends_a_later_certificate_only_to_cases_that_a_rule_settled(tmp_path, lab):
    texts = [message for message, _ in TICKETS[500:520]]
    rules = """rules: [{when: "has(state.held)", then: needs_review}]\n"""
    write_decision(tmp_path, f"{HOUSING}state: [message]\n{rules}")
    with Adjudge(tmp_path) as judge:
        early = judge.decide_many("ticket", [Case(input=each) for each in texts[:10]])
        judge.decide_many("ticket", [Case(input={"message": m, "held": 1}) for m in texts[10:]])
        judge.add_labels("ticket", labelled(TICKETS[:500]), random_sample=True)
        assert judge.learn("ticket").certified
    write_decision(tmp_path, f"{HOUSING}state: [message, subject]")
    found = lab.replay("ticket")
    assert found.models_asked == 20
    assert found.changed > 0
    assert not {each["id"] for each in found.changes} & {each.id for each in early}


def test_replay_asks_again_when_options_are_reordered(judge, lab, script, tmp_path):
    write_decision(tmp_path, f"{HOUSING}accept: advisory")
    script["team"] = [0.97, 0.01, 0.01, 0.01]
    judge.decide("ticket", "Hi")
    write_decision(tmp_path, HOUSING.replace("repairs, rent", "rent, repairs") + "accept: advisory")
    found = lab.replay("ticket")
    assert (found.answers_reused, found.changed) == (0, 1)


def test_replay_counts_the_verdicts_of_older_versions(judge, lab, script, tmp_path):
    judge.decide("ticket", "Hi")
    write_decision(tmp_path, with_rule('{when: "true", then: reject}'))
    assert lab.replay("ticket").by_older_versions == 0
    lab.promote("ticket")
    judge.decide("ticket", "Hello")
    found = lab.replay("ticket")
    assert (found.replayed, found.by_older_versions, found.changed_by_older_versions) == (2, 1, 1)


def test_learning_never_reads_a_holdout_and_each_use_is_recorded(tmp_path, lab):
    write_decision(tmp_path, f"{HOUSING}accept: advisory")
    file = tmp_path / "held.jsonl"
    file.write_text(
        "".join(json.dumps({"state": m, "expected": {"team": t}}) + "\n" for m, t in TICKETS[:20])
    )
    with Adjudge(tmp_path) as judge:
        judge.add_labels("ticket", labelled(TICKETS[10:100]))
        assert judge.learn("ticket").heads["team"].labels == 90
        assert "trained on 10 of these" in lab.evaluate("ticket", file).notes[0]
        frozen = lab.freeze("ticket", "q1", file, **TERMS)
        assert judge.status("ticket").heads["team"].labels == 80
        judge.add_labels("ticket", labelled((f" {m.upper()}", t) for m, t in TICKETS[:10]))
        assert judge.learn("ticket").heads["team"].labels == 80
        assert lab.freeze("ticket", "drawn", "@ledger", count=15, **TERMS).cases == 15
        assert judge.status("ticket").heads["team"].labels < 80

    file.write_text("".join(reversed(file.read_text().splitlines(keepends=True))))
    assert lab.evaluate("ticket", file).accuracy == lab.evaluate("ticket", "@q1").accuracy
    lab.probe("ticket", "@q1", ["repeated"])
    listed = lab.holdouts("ticket")[1]
    assert [each["for"] for each in listed.uses] == ["eval", "eval", "probe"]
    assert (listed.hash, listed.labelled_by) == (frozen.hash, "a model")
    with pytest.raises(InvalidInput, match="has been used"):
        lab.freeze("ticket", "q1", file, **TERMS)


def test_erasing_reaches_a_holdout(tmp_path, lab, judge, script):
    cases = [
        LabelledCase(input=f"Zebedee {n}", expected={"team": "sales"}, case_id=n) for n in "ab"
    ]
    lab.freeze("ticket", "q1", cases, **TERMS)
    assert adjudge("ledger", "erase", "a", "--yes", "--dir", tmp_path).returncode == 0
    assert (lab.holdouts("ticket")[0].erased, lab.evaluate("ticket", "@q1").overall.cases) == (1, 1)
    assert adjudge("ledger", "verify", "--dir", tmp_path).returncode == 0


def test_a_worse_version_is_refused_unless_its_owner_overrules(judge, lab, script, tmp_path):
    states = [{"message": "Hi", "refund": 100 * n} for n in range(4)]
    lab.freeze(
        "ticket",
        "q1",
        [LabelledCase(input=s, expected={"team": "billing"}) for s in states],
        **TERMS,
    )
    first = lab.promote("ticket", why="The start", by="lead-1")
    write_decision(
        tmp_path, with_rule("""{when: "answers.team.choice == 'billing'", then: reject}""")
    )
    refused = lab.promote("ticket", why="Fewer refunds")
    worse = {(m.name, m.serving, m.candidate) for m in refused.evidence if m.is_worse}
    assert (refused.promoted, ("wrongly accepted", 0, 4) in worse) == (False, True)
    status = judge.status("ticket")
    assert (status.version, status.candidate) == (first.version, refused.version)
    assert judge.decide("ticket", "Hi").outcome == "billing"

    with pytest.raises(InvalidInput, match=r"name the owner \(support-leads\)"):
        lab.promote("ticket", why="Fewer refunds", overrule="me")
    assert lab.promote("ticket", why="Fewer refunds", overrule="support-leads").promoted
    assert judge.decide("ticket", "Hi").outcome == "reject"
    history = judge.status("ticket").history
    assert [each["kind"] for each in history] == ["promoted", "promotion_refused", "promoted"]
    assert (history[0]["author"], history[0]["data"]["why"]) == ("lead-1", "The start")
    assert history[2]["data"]["overruled_by"] == "support-leads"
    assert history[2]["data"]["evidence"] == [each.model_dump() for each in refused.evidence]


def worse(promotion):
    return {each.name for each in promotion.evidence if each.is_worse}


@pytest.mark.parametrize(("lost", "promoted"), [(8, True), (9, False)])
def test_an_error_avoided_excuses_only_so_many_reviews(
    judge, lab, script, tmp_path, lost, promoted
):
    rows = [({"message": "Hi", "n": n}, "billing" if n else "sales") for n in range(12)]
    lab.promote("ticket")
    write_decision(tmp_path, with_rule(f'{{when: "state.n <= {lost}", then: needs_review}}'))
    found = lab.promote("ticket", source=labelled(rows))
    assert worse(found) == (set() if promoted else {"not correctly accepted"})


def test_a_rule_that_raises_refuses_a_promotion(judge, lab, script, tmp_path):
    lab.promote("ticket")
    write_decision(tmp_path, with_rule('{when: "state.amuont > 500", then: needs_review}'))
    found = lab.promote("ticket", source=labelled([("Hi", "billing"), ("Hello", "sales")]))
    assert (found.promoted, worse(found)) == (False, {"rules that raised"})


def test_a_holdout_cannot_vouch_for_a_rule_on_a_redacted_field(judge, lab, script, tmp_path):
    cases = labelled([({"message": "Hi", "email": "a@b.example"}, "billing")])
    write_decision(tmp_path, f"{TICKET}redact: [email]")
    lab.freeze("ticket", "q1", cases, **TERMS)
    lab.promote("ticket")
    rule = """{when: "has(state.email) && state.email == 'x@y.example'", then: reject}"""
    write_decision(tmp_path, f"{with_rule(rule)}redact: [email]")
    assert "was skipped" in lab.evaluate("ticket", "@q1").notes[0]
    assert lab.evaluate("ticket", cases).notes == []
    refused = lab.promote("ticket")
    assert (refused.promoted, "state.email" in refused.assumed[0]) == (False, True)
    assert lab.promote("ticket", source=cases).promoted


@pytest.mark.parametrize(("old", "new"), [("billing:", "payments:"), ("team", "desk")])
def test_a_holdout_with_stale_labels_names_them(judge, lab, script, tmp_path, old, new):
    lab.freeze("ticket", "q1", labelled([("Hi", "billing")]), **TERMS)
    lab.promote("ticket")
    script["desk"] = script["team"]
    for more in ("", "description: Again"):  # stale under the candidate, then under both
        write_decision(tmp_path, TICKET.replace(old, new) + more)
        with pytest.raises(InvalidInput, match=r"team=billing.*holdout retire ticket q1"):
            lab.evaluate("ticket", "@q1")
        refused = lab.promote("ticket")
        assert (refused.promoted, "team=billing" in refused.assumed[0]) == (False, True)
        assert lab.promote("ticket", why="A new name", overrule="support-leads").promoted


def test_the_cases_of_a_promotion_may_name_a_new_option(lab, tmp_path):
    write_decision(tmp_path, f"{HOUSING}accept: advisory")
    lab.promote("ticket")
    write_decision(tmp_path, HOUSING.replace("rent,", "rent, parking,") + "accept: advisory")
    found = lab.promote("ticket", source=labelled([("Where is the parking?", "parking")]))
    assert (found.evidence[0].serving, found.evidence[0].candidate) == (1, 0)
    write_decision(tmp_path, HOUSING.replace("rent,", "rent, bins,") + "accept: advisory")
    with pytest.raises(InvalidInput, match="'pets' is not an answer"):
        lab.promote("ticket", source=labelled([("My cat", "pets")]))


@pytest.mark.parametrize(
    ("accept", "promoted"),
    [
        ("max_error: 0.5, max_miss: {rent: 0.1}", False),
        ("max_error: 0.05", False),
        ("max_error: 0.01, max_miss: {rent: 0.1}", True),
    ],
)
def test_a_looser_bound_needs_the_owner(lab, tmp_path, accept, promoted):
    write_decision(tmp_path, f"{HOUSING}accept: {{max_error: 0.05, max_miss: {{rent: 0.1}}}}")
    lab.promote("ticket")
    write_decision(tmp_path, f"{HOUSING}accept: {{{accept}}}")
    assert lab.promote("ticket").promoted == promoted
    if not promoted:
        found = lab.promote("ticket", why="Too many reviews", overrule="me")
        assert (found.promoted, found.overruled_by, len(found.assumed)) == (True, "me", 1)


def test_a_use_counts_through_any_cases_that_overlap(judge, lab, script, tmp_path):
    write_decision(tmp_path, f"{TICKET}redact: [email]")
    cases = labelled(({"message": f"Hi {n}", "email": "a@b.example"}, "sales") for n in range(4))
    lab.freeze("ticket", "q1", cases[:3], **TERMS)
    lab.evaluate("ticket", [*cases[1:], LabelledCase(input="No label")])
    lab.evaluate("ticket", cases[3:])
    assert [each["cases"] for each in lab.holdouts("ticket")[0].uses] == [2]


def test_a_holdout_tells_fields_apart(judge, lab, script):
    lab.freeze("ticket", "q1", labelled([({"subject": "a", "message": "b"}, "sales")]), **TERMS)
    for subject, message, uses in (("b", "a", 0), (" A", "B ", 1)):
        lab.evaluate("ticket", labelled([({"subject": subject, "message": message}, "sales")]))
        assert len(lab.holdouts("ticket")[0].uses) == uses


def test_the_sql_view_has_the_outcomes_of_the_version_that_serves(judge, lab, tmp_path):
    def outcomes():
        with closing(sql_editor(tmp_path)) as connection:
            return {name for (name,) in connection.execute("SELECT name FROM outcomes")}

    lab.promote("ticket")
    before = outcomes()
    write_decision(tmp_path, with_rule('{when: "true", then: finance}'))
    lab.promote("ticket")
    assert outcomes() - before == {"finance"}
    lab.rollback("ticket")
    assert outcomes() == before


def test_worse_probes_alone_refuse_a_promotion(judge, lab, script, tmp_path):
    cases = [
        LabelledCase(
            input={"subject": "Hi", "message": "Hi", "blocked": False, "vip": True},
            expected={"team": "billing"},
        )
    ]
    lab.promote("ticket")
    write_decision(tmp_path, with_rule('{when: "!has(state.vip)", then: reject}'))
    refused = lab.promote("ticket", source=cases)
    assert [each.name for each in refused.evidence if each.is_worse] == ["probe field_removed"]


@pytest.mark.parametrize(
    "questions",
    [
        "{q: {type: choice, criteria_from: tools}}",
        "{q: {type: noul, criteria: {yes: It is, no: null}}}",
        "{q: {type: score, criteria: [1, {label: 2}]}}",
        "{q: {type: choice, criteria: [yes, no, NEEDS_REVIEW]}}",
    ],
)
def test_a_promoted_version_serves_as_it_was_with_its_file_broken_or_gone(tmp_path, questions):
    write_settings(tmp_path, redact="email")
    write_decision(tmp_path, f"owner: me\naccept: advisory\nquestions: {questions}")
    with Lab(tmp_path) as lab:
        version = lab.promote("ticket").version
    write_decision(tmp_path, "owner: [")
    with Adjudge(tmp_path) as judge:
        assert judge.status("ticket").version == version
        (tmp_path / "decisions/ticket.yaml").unlink()
        assert judge.status("ticket").version == version


@pytest.mark.usefixtures("each_ledger")
def test_promote_replay_shadow_and_roll_back_under_live_traffic(tmp_path, stub):
    def version_giving(outcome):
        rule = f"""{{when: "answers.team.choice == 'billing'", then: {outcome}}}"""
        write_decision(tmp_path, with_rule(rule))

    def run(*arguments):
        done = adjudge(*arguments, "ticket", "--json", "--dir", tmp_path)
        assert done.returncode == 0, done.stderr
        return json.loads(done.stdout)

    def traffic(client):
        while not stop.wait(0.01):
            seen.append(client.post("/decide", json={"decision": "ticket", "input": "Hi"}).json())

    def comes(outcome):
        count = len(seen)
        eventually(lambda: len(seen) > count + 6)
        assert seen[-1]["outcome"] == outcome

    seen, stop = [], threading.Event()
    write_settings(
        tmp_path, models={"up": {"kind": "systemone", "url": stub(jev()).url}}, default_models="up"
    )
    version_giving("old")
    with serving(tmp_path) as client, ThreadPoolExecutor(2) as pool:
        callers = [pool.submit(traffic, client) for _ in range(2)]
        try:
            old = run("promote")["version"]
            version_giving("new")
            comes("old")
            replayed = run("replay")
            assert replayed["changed"] == replayed["answers_reused"] == replayed["replayed"] > 0
            run("shadow", "--start")
            comes("old")
            assert run("shadow")["moves"][0]["after"] == "new"
            new = run("promote", "--why", "A new name")["version"]
            comes("new")
            assert run("rollback")["version"] == old
            comes("old")
        finally:
            stop.set()
        assert [each.result() for each in callers] == [None, None]
    assert {(each["version"], each["outcome"]) for each in seen} == {(old, "old"), (new, "new")}
    assert adjudge("rollback", "ticket", "--dir", tmp_path).returncode == 2
    assert run("rollback", "--to", new)["version"] == new
    assert adjudge("ledger", "verify", "--dir", tmp_path).returncode == 0
