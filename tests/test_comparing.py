"""Questions about two fields, and crowded choices. The expected readings are model-labelled."""

import pytest
import wordings
from conftest import write_decision
from hypothesis import given, settings
from hypothesis import strategies as st

from adjudge import Adjudge, Choice, Noul, Score
from adjudge.models.base import Query
from adjudge.models.comparing import FAILS, HOLDS, OPEN, OPPOSED, PARTLY, Comparison
from adjudge.models.local import LocalModel
from adjudge.models.relations import relation
from adjudge.models.settings import LocalSettings
from adjudge.models.statements import MAX_QUESTION_CHARACTERS

SIGNS = {HOLDS: "+", FAILS: "-", OPEN: "?", OPPOSED: "x", PARTLY: "~", (1, 1, 0): "o"}
TICKET, REPLY, CHECK = "subject message", "message reply", "source claim"
QA, READING, SEARCH = "question answer", "passage question", "query document"
SUPPORTS = "Does the source support the claim?"
CONTRADICTS = "Does the claim contradict the source?"
RELEVANCE = "How relevant is the document to the query?"


def question(instructions, criteria=None):
    if isinstance(criteria, list):
        return Score(instructions=instructions, criteria=criteria)
    if isinstance(criteria, str):
        return Choice(instructions=instructions, criteria=dict.fromkeys(criteria.split()))
    kind = Noul if set(criteria or ()) <= {"true", "false"} else Choice
    return kind(instructions=instructions, criteria=criteria)


def reading(fields, *asked):
    """The kind, the field that is taken as the claim, and a sign for each outcome."""
    if found := relation(question(*asked), dict.fromkeys(fields, True)):
        claim = Comparison.of(found, {name: name.ljust(30) for name in fields}, 0).claim.strip()
        return f"{found.kind.name.lower()} {claim} {''.join(map(SIGNS.get, found.senses))}"
    return None


LEFT_ALONE = [
    (TICKET, "Does the customer confirm the order?"),
    (TICKET, "Based on the subject and message, is the order confirmed?"),
    (TICKET, "Given `subject` and `message`, is this ticket a duplicate?"),
    (TICKET, "Do `subject` and `message` describe a conflict?"),
    (TICKET, "Are the two charges duplicates?"),
    (TICKET, "Are the subject and message off-topic?"),
    (TICKET, "Do the subject and message have the same sentiment?"),
    (TICKET, "Read the subject and message and answer: is the customer angry?"),
    (TICKET, "Classify the ticket from `subject` and `message`", "duplicate new"),
    (TICKET, "Classify the ticket from `subject` and `message`", "support sales"),
    (TICKET, "Is it urgent, by the subject and message?", {"true": "An outage is confirmed"}),
    (REPLY, "Is the reply polite?"),
    (REPLY, "Is the reply polite and relevant to the message?"),
    (REPLY, "Is the reply the same length as the message?"),
    (REPLY, "Should the reply to this message be escalated to support?"),
    (REPLY, "The reply answers the message. Rate its politeness.", ["Low", "High"]),
    (QA, "Is the answer hallucinated?"),
    (TICKET, "Is the subject of the message relevant?"),
    (QA, "Is the question off-topic?"),
    ("message order", "Does the message confirm the order?"),
    (CHECK, "Does the source support or refute the claim?"),
    (CHECK, SUPPORTS, "supported unsupported spam abusive"),
    ("request notes", "Is the address correct?"),
    ("proposal resident_comment", "Does the resident support the proposal?"),
    ("proposal resident_comment", "Does the resident agree with the proposal?"),
    ("opening closing", "Do `opening` and `closing` match in tone?", "consistent mixed"),
    (SEARCH, RELEVANCE, ["Gold", "Silver", "Bronze"]),
]
RECOGNISED = [
    ("support claim -+", CHECK, SUPPORTS),
    ("support claim -+", CHECK, f"{SUPPORTS} Answer yes or no."),
    ("support claim -+", CHECK, "Decide whether or not the source supports the claim."),
    ("support claim -+", CHECK, "Without guessing, is the claim supported by the source?"),
    (
        "support claim x+",
        CHECK,
        SUPPORTS,
        {"supported": "It is refuted", "refuted": "It is supported"},
    ),
    ("support claim -+", CHECK, "Does the claim agree with the source?"),
    ("answer question -+", READING, "What is the answer to `question`, going by `passage`?"),
    ("same +-", "old new", "Do `old` and `new` differ in meaning?"),
    ("support claim +-", CHECK, "Does the source fail to support the claim?"),
    ("support claim ox", CHECK, "Does the claim contradict the source?"),
    ("support source -+", CHECK, "Is the source supported by the claim?"),
    ("support a -+", "a b", "Is everything in `a` supported by `b`?"),
    ("support a +-", "a b", "Does `b` not really support `a`?"),
    ("support answer -+", f"context {QA}", "Is the answer to the question backed by the context?"),
    ("support claim +-", CHECK, SUPPORTS, "yes no"),
    ("support claim -+", CHECK, SUPPORTS, "fail pass"),
    ("support claim +~-", CHECK, SUPPORTS, "supported partly_supported unsupported"),
    (
        "support claim +x?",
        "claim evidence",
        "Does the evidence support or refute the claim?",
        "supports refutes not_enough_info",
    ),
    (
        "support hypothesis +x?",
        "premise hypothesis",
        "How does the hypothesis relate to the premise?",
        "entailment contradiction neutral",
    ),
    ("answer question -+", READING, "According to the passage, is the answer to the question yes?"),
    ("answer question -+", READING, "Answer the question in `question` from `passage`."),
    ("relevant question -+", READING, "Does the passage answer the question?"),
    ("relevant message -+", REPLY, "Does the reply address the message?"),
    ("relevant query +-", SEARCH, "Is the document irrelevant to the query?"),
    ("relevant query -+", SEARCH, RELEVANCE, ["Low", "Medium", "High"]),
    ("relevant query +-", SEARCH, RELEVANCE, ["High", "Medium", "Low"]),
    ("relevant query +-", SEARCH, RELEVANCE, ["3", "2", "1"]),
    ("relevant query +-", SEARCH, RELEVANCE, ["Very relevant", "Slightly relevant"]),
    ("same -+", "bug_a bug_b", "Do both reports describe the same underlying problem?"),
    ("support claim +-", CHECK, "Does the claim lack support in the source?"),
    ("support claim -+", CHECK, "Isn't the claim supported by the source?"),
    ("support claim -+", CHECK, "Is the claim free of hallucinations, given the source?"),
    ("support claim -+", CHECK, "Is there nothing in the claim that the source does not support?"),
    (
        "support claim +-",
        CHECK,
        SUPPORTS,
        {"true": "It is unsupported", "false": "It is supported"},
    ),
    ("support claim +-", CHECK, "Check the claim for hallucinations.", "pass fail"),
    ("answer question ox", READING, "By the passage, is the answer to the question no?"),
    ("support claim x+", CHECK, CONTRADICTS, {"yes": "It does", "no": "It does not"}),
    ("support claim ox", CHECK, CONTRADICTS, {"true": "Yes", "false": "No"}),
    ("support claim x+", CHECK, CONTRADICTS, "Y N"),
    ("support claim ox", CHECK, "How much does the claim contradict the source?", ["0.0", "1.0"]),
    ("support claim -+", CHECK, "How well does the source support the claim?", ["-2", "0", "1"]),
    ("support claim +x?", CHECK, SUPPORTS, "yes no other"),
    ("support claim -+", CHECK, "Isn\u2019t the claim supported by the source?"),
    ("support claim +-", CHECK, "Is it false that the source supports the claim?"),
    ("support text_a -+", "text_a text_b", "Does text_b entail text_a?"),
    ("support text_b -+", "text_a text_b", "Does text A entail text B?"),
    ("same +-", "a b", "Are `a` and `b` not duplicates?"),
]


@pytest.mark.parametrize("row", LEFT_ALONE, ids=lambda row: row[1])
def test_other_and_doubtful_wordings_are_left_alone(row):
    assert reading(row[0].split(), *row[1:]) is None


@pytest.mark.parametrize("row", RECOGNISED, ids=lambda row: row[2])
def test_direction_and_polarity_come_from_the_wording(row):
    expected, fields, *asked = row
    for order in (fields.split(), fields.split()[::-1]):
        kind, claim, signs = reading(order, *asked).split()
        assert expected == (f"same {signs}" if kind == "same" else f"{kind} {claim} {signs}")


def test_the_shipped_weights_read_wordings_that_they_were_not_fitted_to():
    rows = wordings.read("held_out")
    pairs = [wordings.reading(row) for row in rows if row["kind"] != "other"]
    others = [wordings.reading(row) for row in rows if row["kind"] == "other"]
    assert pairs.count("Rightly") > 0.6 * len(pairs)
    assert pairs.count("Reversed") < 0.03 * len(pairs)
    assert others.count("As one text") > 0.97 * len(others)


def test_a_receipt_says_which_fields_were_compared(tmp_path):
    decision = f"owner: me\nquestions:\n  q: {{type: noul, instructions: '{SUPPORTS}'}}\n"
    write_decision(tmp_path, decision)
    with Adjudge(tmp_path) as judge:
        verdict = judge.decide("ticket", {"source": SOURCE, "claim": "It opens at nine."})
        (attempt,) = judge.receipt(verdict.id).attempts
    assert attempt.detail["compared"] == {"q": "support: claim against source"}


def test_a_long_question_is_not_compared():
    assert reading(CHECK.split(), SUPPORTS + " " * MAX_QUESTION_CHARACTERS + "Thanks.") is None


WORDS = st.sampled_from(sorted({w for row in RECOGNISED for w in row[2].split()} | {"F7", "²"}))
WORDING = st.lists(WORDS | st.text(max_size=4), min_size=1, max_size=9).map(" ".join)
FIELDS = st.dictionaries(WORDS | st.text(max_size=4), st.booleans(), max_size=3)


@given(WORDING, WORDING, WORDING, FIELDS)
def test_any_wording_is_read_or_left_alone(asked, one, two, fields):
    fields |= {"source": True, "claim": True}
    for instructions in (f"{asked}?", SUPPORTS):
        options = {"one": one, "two": two}
        for criteria in ({"true": one, "false": two}, [f"{one}.", f"{two}!"], options):
            found = relation(question(instructions, criteria), fields)
            assert not found or (len(found.senses) == 2 and found.fields.keys() <= fields.keys())


@pytest.fixture(scope="module")
def ask(tmp_path_factory):
    with Adjudge(tmp_path_factory.mktemp("comparing")) as judge:
        yield lambda state, *asked: judge.ask(state, {"q": question(*asked)}, record=False)["q"]


SOURCE = "The museum opens at nine and is closed on Mondays."


def test_a_claim_is_checked_against_its_source(ask):
    true = {"source": SOURCE, "claim": "The museum is shut on Mondays."}
    assert ask(true, SUPPORTS).noul > 0.7
    assert ask(true, "Is the claim unsupported by the source?").noul < 0.3
    assert ask(true | {"claim": f"{true['claim']} Entry costs $40."}, SUPPORTS).noul < 0.5


def test_levels_may_descend(ask):
    state = {"query": "when does the museum open", "document": SOURCE}
    assert ask(state, RELEVANCE, ["Low", "Medium", "High"]).score > 1.2
    assert ask(state, RELEVANCE, ["High", "Medium", "Low"]).score < 0.8


@settings(max_examples=4)
@given(st.permutations(["supported", "refuted", "not_enough_info"]))
def test_the_order_of_findings_does_not_matter(ask, options):
    state = {"source": SOURCE, "claim": "The museum is open every day."}
    found, usual = (ask(state, "Check it.", " ".join(each)) for each in (options, sorted(options)))
    assert found.choice == "refuted"
    assert found.probabilities == pytest.approx(usual.probabilities)
    assert sum(found.probabilities.values()) == pytest.approx(1, abs=1e-3)


INTENTS = "card_problem lost_card card_declined new_card refund balance transfer loan pin_reset"
INTENTS += " opening_hours maybe other"


@settings(max_examples=3)
@given(st.permutations(INTENTS.split()))
def test_a_crowded_choice_depends_on_neither_order_nor_batch_nor_history(options):
    def query(state, names):
        return Query(state, {"q": question("What does the customer want?", " ".join(names))})

    (alone,) = LocalModel(LocalSettings()).answer([query("I lost my card", INTENTS.split())])
    used = LocalModel(LocalSettings())
    used.answer([query("My card was declined", options[1:])])
    _, later = used.answer([query("I need a new card", options), query("I lost my card", options)])
    assert alone.answers["q"].top == "lost_card"
    assert later.answers["q"].distribution == pytest.approx(alone.answers["q"].distribution)


def test_maybe_is_an_ordinary_option_beside_other(ask):
    assert ask("Maybe, perhaps", "What does the customer say?", INTENTS).choice == "maybe"
    assert ask("Who painted the Mona Lisa?", "What is wanted?", INTENTS).choice == "other"
