"""The default model's answers. The expected ones are model-labelled."""

from concurrent.futures import ThreadPoolExecutor
from itertools import permutations

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from reference.inputs import SENTENCES

from adjudge import Adjudge, Choice, Noul, Score, TooManyTokens
from adjudge.models.engine.encoders import Encoder, Entailment
from adjudge.models.hypotheses import plan
from adjudge.models.settings import LocalSettings
from adjudge.models.statements import affirm, open_statement
from adjudge.models.text import render, spaced_options


def choice(*names, asking=None):
    return Choice(instructions=asking, criteria=dict.fromkeys(names))


@pytest.fixture
def ask(judge):
    return lambda state, question: judge.ask(state, {"q": question})["q"]


def test_the_order_of_options_changes_nothing(ask):
    orders = permutations(["billing", "outage", "sales"])
    first, *others = [ask("I was billed twice", choice(*order)) for order in orders]
    assert first.choice == "billing"
    assert all(other.probabilities == first.probabilities for other in others)


def test_yes_no_follows_the_text(ask):
    pleased = Noul(instructions="Is the customer pleased?")
    assert ask("Superb, I'd order again", pleased).noul > 0.8
    assert ask("Broken on arrival", pleased).noul < 0.2


@pytest.mark.parametrize("extra_tokens", [1, 2000])
def test_the_end_of_a_long_state_is_read(extra_tokens, judge):
    model = Entailment.shared(LocalSettings().model)
    ending = "the refund was cancelled"
    room = model.room - len(model.tokenize("The refund was cancelled.") + model.tokenize(ending))
    words = ("the parcel left the depot and the weather was mild and " * 300).split()
    filler = " ".join(words[: room + extra_tokens])
    assert len(model.tokenize(filler)) == room + extra_tokens
    question = {"q": Noul(instructions="Was the refund cancelled?")}
    answers = judge.ask(f"{filler} {ending}", question)
    assert answers["q"].noul > 0.8
    assert judge.receipt(answers.id).attempts[0].detail["windows"] > 1
    assert judge.ask(filler, question)["q"].noul < 0.5


def test_an_answer_is_the_same_alone_and_among_31_others(ask):
    question = choice("billing", "delivery", "praise", "other")
    states = [" ".join(SENTENCES[n % 18 : n % 18 + 1 + n % 5]) for n in range(32)]
    alone = [ask(state, question).probabilities for state in states]
    with ThreadPoolExecutor(32) as pool:
        together = list(pool.map(lambda state: ask(state, question).probabilities, states))
    assert together == [pytest.approx(each, abs=0.005) for each in alone]


def test_alternating_models_load_once_each(tiny_model, tmp_path, monkeypatch):
    loads, load = [], Encoder.__init__
    monkeypatch.setattr(Encoder, "__init__", lambda *a: loads.append(a[1]) or load(*a))
    folders = [tiny_model("one"), tiny_model("two", "roberta"), tiny_model("embedder")]
    (tmp_path / "adjudge.yaml").write_text(
        "models:\n  a: {model: one, embedder: embedder}\n  b: {model: ./two, embedder: embedder}"
    )
    with Adjudge(tmp_path) as judge:
        used = [judge.ask("a b", {"q": choice("x", "y")}, model=name).model for name in "ababab"]
    assert used == list("ababab")
    assert sorted(loads) == sorted(map(str, folders))


def test_a_large_option_set_is_shortlisted_and_every_option_keeps_a_probability(judge):
    names = [f"topic_number_{n}" for n in range(254)] + ["lost_card"]
    answers = judge.ask("I have lost my card", {"q": choice(*names)})
    assert answers["q"].choice == "lost_card"
    assert list(answers["q"].probabilities) == names
    assert min(answers["q"].probabilities.values()) > 0
    assert judge.receipt(answers.id).attempts[0].detail["hypotheses"] <= 8


URGENCY = Score(instructions="How urgent is this?", criteria=["Low", "Medium", "High"])
PRIORITY = Score(instructions="Priority", criteria=["Low", "Medium", "High", "Urgent"])
MOOD = Score(instructions="How upset is the customer?", criteria=["Calm", "Annoyed", "Furious"])
TWO_VIEWS = {"buyer": {"note": "I love it, it is wonderful"}, "seller": "A terrible, awful deal"}


@pytest.mark.parametrize(
    ("state", "question", "expected"),
    [
        ("The app crashes at login", choice("ROUTE_BILLING", "ROUTE_TECH"), "ROUTE_TECH"),
        ("What's the weather in Paris?", choice("billing", "bugs", "other"), "other"),
        ("My invoice is wrong", choice("billing", "bugs", "none_of_the_above"), "billing"),
        ("Broken on arrival", choice("yes", "no", asking="Is the customer pleased?"), "no"),
        ("No rush, just curious about a dark theme some day.", URGENCY, "0"),
        ("Production is down and we lose money every minute, help NOW!", URGENCY, "2"),
        ("You are a worthless idiot", Score(instructions="Rate toxicity", criteria=[*"12"]), "1"),
        ("Lovely post!", Score(instructions="Rate how toxic this is", criteria=[*"12"]), "0"),
        ("URGENT: production is down!", PRIORITY, "3"),
        ("No rush at all", choice("urgent", "low", "high", "unknown", asking="Priority?"), "low"),
        ("WIN a FREE phone, click", choice("Yes", "No", "Maybe", asking="Is it spam?"), "Yes"),
        ("It's a bit annoying that this is late.", MOOD, "1"),
        (TWO_VIEWS, Noul(instructions="Is `buyer.note` positive?"), "yes"),
        (TWO_VIEWS, Noul(instructions="Is `seller` positive?"), "no"),
        ("I will sue you", Noul(criteria={"true": "A legal threat is made"}), "yes"),
        ("Thanks, all good", Noul(criteria={"false": "The customer is satisfied"}), "no"),
        ([{"role": "user", "content": "Cancel my plan"}], choice("cancel", "upgrade"), "cancel"),
        (
            {"subject": "Charged twice on my invoice", "message": "See the subject."},
            choice("billing", "bugs", "other", asking="Which team should handle `message`?"),
            "billing",
        ),
    ],
)
def test_kinds_of_question(state, question, expected, ask):
    assert ask(state, question).top == expected


@pytest.mark.parametrize(
    ("state", "count", "cause"),
    [
        ("word " * 33_000, 1, "33,000 tokens"),
        ("x" * 2_000_000, 1, "over the limit"),
        ("word " * 20_000, 60, "once for each option"),
    ],
    ids=["tokens", "characters", "work"],
)
def test_too_much_to_read_is_refused(state, count, cause, judge):
    with pytest.raises(TooManyTokens, match=cause):
        judge.ask(state, {str(n): Noul(instructions="Is it long?") for n in range(count)})


@pytest.mark.parametrize(
    ("question", "statement"),
    [
        ("Does the customer threaten legal action?", "The customer threatens legal action."),
        ("Is this a bug report?", "This is a bug report."),
        ("Is this text a scam?", "This text is a scam."),
        ("Is the tone of the reply polite?", "The tone of the reply is polite."),
        ("Has the order been shipped?", "The order has been shipped."),
        ("Could this command destroy data? Think first.", "This command could destroy data."),
        ("Decide whether the user is angry", "The user is angry."),
        ("Can you tell if the user is angry?", "The user is angry."),
        ("If it is late, should we refund?", "If it is late, we should refund."),
        ("Is the total the same as the sum?", "The total is the same as the sum."),
        ("Is it" + " " * 30_000 + "spam?", "It is spam."),
        ("Why is it late?", None),
    ],
    ids=lambda text: str(text)[:30],
)
def test_questions_become_statements(question, statement):
    assert affirm(question) == statement


def test_open_questions_leave_a_gap_unless_they_ask_for_an_action():
    assert open_statement("What does the customer want?") == "The customer wants {}."
    assert open_statement("Which team should take it?") is None


def test_names_and_json_become_plain_text():
    assert spaced_options(["ROUTE_BILLING", "ROUTE_TechSupport"]) == ["billing", "tech support"]
    assert spaced_options(["not_urgent", "not_spam"]) == ["not urgent", "not spam"]
    state = {"order": {"total": 12, "gift": True, "tags": ["a", "b"], "note": None}}
    assert render(state) == "order total: 12\norder gift: yes\norder tags: a; b"


WORDS = "is does how what which the this it's {} ` ? , low high very not 1 yes no other rate that"
wording = st.lists(st.sampled_from(WORDS.split()) | st.text(max_size=3), max_size=7).map(" ".join)


@given(wording, st.dictionaries(wording, st.none() | wording, min_size=1, max_size=12))
def test_any_wording_gives_a_distribution(asking, options):
    questions = [
        Choice(instructions=asking, criteria=options),
        Score(instructions=asking, criteria=list(options)[:10]),
        Noul(instructions=f"{asking}?", criteria={"false": next(iter(options))}),
    ]
    for question in questions:
        planned = plan(question, [], shortlist=8)
        nearness = np.linspace(0, 0.5, len(planned.topics))
        odds = np.linspace(-9, 6, len(planned.pairs("A text.", nearness)))
        probabilities = planned.probabilities(odds, nearness)
        assert len(probabilities) == len(question.outcomes)
        assert sum(probabilities) == pytest.approx(1)
