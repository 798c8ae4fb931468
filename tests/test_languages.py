"""States that are not in English. The texts are model-written and model-labelled."""

import itertools

import pytest
from conftest import labelled, write_decision, write_settings
from hypothesis import given
from hypothesis import strategies as st
from upstreams import jev

from adjudge import Adjudge, Choice, LabelledCase, Noul, Score
from adjudge.models import languages
from adjudge.models.base import FOREIGN
from adjudge.models.languages import is_foreign

GERMAN = "Ich möchte mein Geld zurück, die Rechnung wurde doppelt abgebucht."
ENGLISH = "I want my money back, the invoice was charged twice."
IDS = {"id": "550e8400-e29b-41d4-a716-446655440000", "url": "https://example.com/tickets/12345"}
TEAMS = {"billing": "Payments and refunds", "technical": "Bugs and outages"}
QUESTIONS = {
    "team": Choice(criteria=TEAMS),
    "refund": Noul(instructions="Does the customer want money back?"),
    "anger": Score(criteria=["Calm", "Annoyed", "Furious"]),
}
DECISION = f"owner: me\naudit_rate: 0\nquestions:\n  team: {{type: choice, criteria: {TEAMS}}}\n"
LENIENT = DECISION + "accept: {min_probability: 0.51}\n"


@pytest.mark.parametrize(
    "state",
    [
        *("", "refund pls", "data import error", "José García Márquez", "Müller", "👍 🎉", "€50"),
        *("Is Nguyễn Thị Lan on call?", "kubectl delete pod nginx", "def foo(bar): return bar + 1"),
        *("ERROR 2024-01-01 conn refused db01:5432", "https://example.com/de/hilfe", IDS, {}),
        {"name": "Александр Иванов", "message": "Where is my order?"},
        {"customer": "王伟", "city": "Zürich", "plan": "premium"},
    ],
    ids=ascii,
)
def test_english_and_what_has_no_language_pass(state):
    assert not is_foreign(state)


@pytest.mark.parametrize(
    "state",
    [
        *(GERMAN, "quiero cancelar mi pedido", "To nie jest to, co zamówiłem", "Спасибо"),
        *("我要退款", "iPhone 15が届きません", "أين طلبي", "मेरा ऑर्डर कहाँ है"),
        f"Die Seite {IDS['url']} geht nicht mehr",
        IDS | {"message": "Wo ist meine Bestellung?"},
        {"user": "Wo ist meine Bestellung?"},
        {f"field{n}": f"value-{n}" for n in range(30)} | {"turns": [{"text": GERMAN}]},
    ],
    ids=lambda state: ascii(state)[:40],
)
def test_other_languages_are_noticed(state):
    assert is_foreign(state)


TEXT = st.text() | st.text(st.characters(exclude_categories=()))  # with lone surrogates


@given(st.recursive(TEXT | st.none(), lambda s: st.lists(s) | st.dictionaries(TEXT, s)))
def test_any_state_gets_a_finding(state):
    assert is_foreign(state) in (True, False)


@pytest.mark.parametrize("state", [GERMAN * 20_000, [GERMAN] * 20_000], ids=["text", "list"])
def test_only_samples_of_a_long_state_are_identified(state, monkeypatch):
    seen = []
    monkeypatch.setattr(languages, "_is_foreign", seen.append)
    is_foreign(state)
    assert 0 < len("".join(seen)) <= languages.SAMPLES * languages.SAMPLE_CHARACTERS


def project(folder, decision=LENIENT, **models):
    write_settings(folder, models=models)
    write_decision(folder, decision, "d")
    return Adjudge(folder)


def test_an_answer_about_a_foreign_state_is_no_more_than_a_guess(tmp_path):
    with project(tmp_path) as judge:
        for answer in judge.ask(GERMAN, QUESTIONS).values():
            assert max(answer.distribution.values()) <= 0.55
            assert sum(answer.distribution.values()) == pytest.approx(1, abs=1e-3)
        verdict = judge.decide("d", GERMAN)
        assert verdict.outcome == "needs_review" and FOREIGN in verdict.reason
        assert judge.decide("d", ENGLISH).outcome == "billing"


def test_a_named_field_is_not_hidden_by_the_english_around_it(tmp_path):
    state = {"policy": "We answer all of our customers within a day. " * 5, "message": GERMAN}
    with project(tmp_path) as judge:
        answer = judge.ask(state, {"q": Noul(instructions="Is `message` about money?")})["q"]
    assert 0.45 <= answer.noul <= 0.55


def test_advice_is_still_given_but_weakly(tmp_path):
    with project(tmp_path, DECISION + "accept: {advisory: true}\n") as judge:
        verdict = judge.decide("d", GERMAN)
    assert verdict.outcome == "billing" and verdict.scores["billing"] <= 0.55


@pytest.mark.parametrize(
    ("ladder", "sure"), [("local, up", 0.98), ("up, local", 0.58), ("local, any", 0.98)]
)
def test_a_model_that_reads_the_language_decides(tmp_path, stub, ladder, sure):
    up = {"kind": "systemone", "url": stub(jev(sure=sure)).url}
    decision = f"{LENIENT}models: [{ladder}]\n"
    with project(tmp_path, decision, up=up, any={"other_languages": "same"}) as judge:
        verdict = judge.decide("d", GERMAN)
    assert verdict.outcome == "billing" and verdict.model != "local"


def test_multilingual_models_read_only_the_foreign_states(tmp_path):
    with project(tmp_path) as judge:
        usual = judge.ask(ENGLISH, QUESTIONS)["team"]
    with project(tmp_path, local={"other_languages": "multilingual"}) as judge:
        assert judge.ask(ENGLISH, QUESTIONS)["team"] == usual
        assert judge.ask(GERMAN, QUESTIONS)["refund"].noul > 0.7
        assert judge.decide("d", "应用程序一打开就崩溃").outcome == "technical"


def test_a_head_that_learned_english_leaves_other_languages_alone(tmp_path):
    texts = {
        "billing": "My invoice number {} is wrong",
        "technical": "The app crashes with error {}",
    }
    rows = [(text.format(number), team) for team, text in texts.items() for number in range(5)]
    with project(tmp_path, DECISION) as judge:
        judge.add_labels("d", labelled(rows))
        judge.learn("d")
        assert judge.decide("d", ENGLISH).model == "learned"
        verdict = judge.decide("d", GERMAN)
    assert (verdict.model, verdict.accepted) == ("local", False)
    assert FOREIGN in verdict.reason


def test_a_head_that_learned_the_language_is_certified_and_decides(tmp_path):
    troubles = {
        "billing": ["Die Rechnung ist falsch", "Ich möchte mein Geld zurück"],
        "technical": ["Die Seite lädt nicht", "Das Programm stürzt ständig ab"],
    }
    cases = [
        LabelledCase(input=f"{text}, schon seit {days} Tagen.", expected={"team": team})
        for days, team in itertools.product(range(2, 102), troubles)
        for text in troubles[team]
    ]
    with project(tmp_path, DECISION) as judge:
        judge.add_labels("d", cases, random_sample=True)
        assert judge.learn("d").certificate
        verdict = judge.decide("d", "Die Seite lädt nicht, schon seit 150 Tagen.")
    assert (verdict.outcome, verdict.model, verdict.certified) == ("technical", "learned", True)
