import pytest
from conftest import TICKET, write_decision

from adjudge import Adjudge, Case, InvalidInput, NotFound
from adjudge.models.base import Reply
from adjudge.models.local import LocalModel


def summary(verdict):
    return verdict.outcome, verdict.chosen, verdict.accepted, verdict.queued


def test_a_sure_answer_is_accepted_and_an_unsure_one_is_queued(judge, script):
    assert summary(judge.decide("ticket", "a")) == ("billing", "billing", True, False)
    script["team"] = [0.8999, 0.1, 0.0001]
    unsure = judge.decide("ticket", "b")
    assert summary(unsure) == ("needs_review", "billing", False, True)
    assert unsure.reason == "Probability 0.899 is below min_probability 0.9."
    assert unsure.scores == {"billing": 0.8999, "technical": 0.1, "sales": 0.0001}


@pytest.mark.parametrize(
    ("state", "expected", "reason"),
    [
        ({"subject": "hi"}, ("needs_evidence", None, False, True), "message"),
        ({"message": " "}, ("needs_evidence", None, False, True), "message"),
        ({"message": "a", "refund": 501}, ("needs_review", None, False, True), "Rule 1 matched"),
        ({"message": "a", "refund": "9"}, ("needs_review", None, False, True), "wrong type"),
        ({"message": "a", "blocked": True}, ("reject", "reject", True, False), "Rule 3 matched"),
    ],
)
def test_the_state_settles_a_case_before_any_model(state, expected, reason, judge, script):
    script["legal"] = [0.0, 1.0]
    verdict = judge.decide("ticket", state)
    assert summary(verdict) == expected
    assert reason in verdict.reason
    assert not script.asked


def test_models_read_only_the_listed_fields_and_bare_text_fills_the_required_one(judge, script):
    judge.decide("ticket", {"message": "a", "card": "4111"})
    judge.decide("ticket", "b")
    assert [query.state for query in script.asked] == [{"message": "a"}, {"message": "b"}]


def test_a_rule_on_answers_needs_acceptance_too(judge, script):
    script.update(team=[0.4, 0.3, 0.3], legal=[0.05, 0.95])
    assert summary(judge.decide("ticket", "a")) == ("legal_team", "legal_team", True, False)
    script.update(team=[1.0, 0.0, 0.0], legal=[0.25, 0.75])
    assert summary(judge.decide("ticket", "b")) == ("needs_review", "legal_team", False, True)


@pytest.mark.parametrize(
    "when",
    [
        "answers.legal.noul > 0.7 && answers['team'].choice == 'billing'",
        "answers.exists(name, answers[name].type == 'noul')",
    ],
)
def test_a_rule_is_scored_by_the_least_sure_answer_that_it_read(when, judge, script, tmp_path):
    write_decision(tmp_path, TICKET.replace("answers.legal.noul > 0.7", when))
    script.update(team=[0.5, 0.3, 0.2], legal=[0.0, 1.0])
    assert summary(judge.decide("ticket", "a")) == ("needs_review", "legal_team", False, True)


@pytest.mark.parametrize(
    ("when", "outcome"),
    [
        ("state.message.lowerAscii() == 'hi'", "legal_team"),
        ("facts.tries > 2", "legal_team"),
        ("state.message == 'answers.x'", "billing"),
        ("state.message", "needs_review"),
        ("int(state.message) > 1", "needs_review"),
    ],
)
def test_rules(when, outcome, judge, script, tmp_path):
    write_decision(tmp_path, TICKET.replace("answers.legal.noul > 0.7", when))
    verdict = judge.decide("ticket", "HI", facts={"tries": 3})
    assert verdict.outcome == outcome
    assert "HI" not in verdict.reason


def test_max_error_accepts_nothing_without_a_certificate(judge, script, tmp_path):
    write_decision(tmp_path, TICKET.replace("accept: {min_probability: 0.9}", ""))
    script["team"] = [1.0, 0.0, 0.0]
    verdict = judge.decide("ticket", "a")
    assert summary(verdict) == ("needs_review", "billing", False, True)
    assert verdict.reason.startswith("No certificate yet")


@pytest.mark.parametrize("rate", [0, 1])
def test_advice_is_always_accepted_and_queues_only_audits(rate, judge, script, tmp_path):
    advisory = TICKET.replace("{min_probability: 0.9}", "advisory")
    write_decision(tmp_path, advisory.replace("audit_rate: 0", f"audit_rate: {rate}"))
    script["team"] = [0.4, 0.3, 0.3]
    verdict = judge.decide("ticket", "a")
    assert summary(verdict) == ("billing", "billing", True, bool(rate))
    assert verdict.audit == bool(rate)


def test_a_reserved_option_is_never_accepted_and_keeps_its_spelling(judge, script, tmp_path):
    write_decision(tmp_path, TICKET.replace("sales:", "NEEDS_REVIEW:"))
    script["team"] = [0.0, 0.0, 1.0]
    assert summary(judge.decide("ticket", "a")) == ("NEEDS_REVIEW", "NEEDS_REVIEW", False, True)
    script["team"] = [0.6, 0.4, 0.0]
    assert judge.decide("ticket", "b").outcome == "NEEDS_REVIEW"


@pytest.mark.parametrize(
    ("question", "probabilities", "outcome"),
    [
        ("{type: noul, instructions: 'Ok?'}", [0.05, 0.95], "yes"),
        ("{type: score, criteria: [a, b, c]}", [0.0, 0.05, 0.95], "2"),
    ],
)
def test_nouls_and_scores_give_outcomes(question, probabilities, outcome, judge, script, tmp_path):
    write_decision(tmp_path, f"owner: me\nquestions:\n  q: {question}\naccept: advisory", "one")
    script["q"] = probabilities
    assert judge.decide("one", "a").outcome == outcome
    assert judge.decide("one", " ").outcome == "needs_evidence"


def test_options_can_come_with_each_case(judge, tmp_path):
    question = "{type: choice, criteria_from: tools}"
    write_decision(tmp_path, f"owner: me\nquestions:\n  q: {question}\naccept: advisory", "pick")
    task = {"task": "What is the weather in Oslo?"}
    verdict = judge.decide("pick", task | {"tools": ["send_email", "get_weather"]})
    assert (verdict.outcome, list(verdict.scores)) == ("get_weather", ["send_email", "get_weather"])
    assert judge.label(verdict.id, {"q": "send_email"}).outcome == "send_email"
    assert judge.decide("pick", task).outcome == "needs_evidence"
    with pytest.raises(InvalidInput, match="`tools` must hold the options"):
        judge.decide("pick", task | {"tools": 3})


def test_the_ladder_passes_on_only_what_failed_or_is_unsure(tmp_path, monkeypatch):
    given = {
        "unsure": {"team": [0.5, 0.3, 0.2], "legal": [1.0, 0.0]},
        "sure": {"team": [0.0, 1.0, 0.0]},
    }

    def answer(model, queries):
        if model.settings.model == "broken":
            return [Reply(error="timed out")]
        known = given[model.settings.model]
        return [Reply({k: q.answer(known[k]) for k, q in queries[0].questions.items()})]

    monkeypatch.setattr(LocalModel, "answer", answer)
    monkeypatch.setattr(LocalModel, "version", lambda *_: "1")
    names = ["broken", "unsure", "sure", "spare"]
    models = ", ".join(f"{name}: {{model: {name}}}" for name in names)
    (tmp_path / "adjudge.yaml").write_text(f"models: {{{models}}}\ndefault_models: {names}")
    write_decision(tmp_path, TICKET)
    with Adjudge(tmp_path) as judge:
        receipt = judge.receipt(judge.decide("ticket", "a").id)
    assert (receipt.outcome, receipt.model) == ("technical", "unsure+sure")
    assert [(each.model, each.questions, each.error) for each in receipt.attempts] == [
        ("broken", [], "timed out"),
        ("unsure", ["team", "legal"], None),
        ("sure", ["team"], None),
    ]


def test_a_case_that_no_model_answers_goes_to_a_person_and_can_be_retried(judge, script):
    script.error = "timed out"
    failed = judge.decide("ticket", "a", case_id="1")
    assert summary(failed) == ("needs_review", None, False, True)
    assert "timed out" in failed.reason
    script.error = None
    assert judge.decide("ticket", "a", case_id="1").accepted


def test_a_batch_keeps_its_order_and_survives_a_refused_case(judge):
    texts = ["I was billed twice", "word " * 40_000, "", "The app crashes at login"]
    first, refused, empty, last = judge.decide_many("ticket", [Case(input=each) for each in texts])
    assert (first.chosen, empty.outcome, last.chosen) == ("billing", "needs_evidence", "technical")
    assert isinstance(refused, InvalidInput)
    assert not judge.verdicts(queued=True)


def test_an_option_set_selects_its_one_decision(judge, script, tmp_path):
    options = ["sales", "billing", "technical"]
    assert judge.decide(input="a", options=[*options, "NEEDS_REVIEW"]).decision == "ticket"
    with pytest.raises(NotFound, match="No decision has the options"):
        judge.decide(input="a", options=options[:2])
    with pytest.raises(InvalidInput, match="has other options"):
        judge.decide("ticket", "a", options=options[:2])
    write_decision(tmp_path, TICKET, "twin")
    with pytest.raises(InvalidInput, match="ticket and twin"):
        judge.decide(input="a", options=options)
