"""Learning, on the real models and the example's made-up tickets."""

import random
import time
from contextlib import contextmanager

import numpy as np
import pytest
from conftest import ADMIN_KEY, serving, write_decision
from tickets import tickets

from adjudge import Adjudge, Case, Choice, LabelledCase
from adjudge.learning.giveaways import giveaways
from adjudge.models.engine.encoders import SINGLES_BEFORE_FIXING, Embedder
from adjudge.models.settings import LocalSettings

TICKETS = tickets()
# Names that say nothing, so that only labels can explain a right answer.
DESKS = {"repairs": "k1", "rent": "k2", "tenancy": "k3", "neighbours": "k4"}
CODED = [(message, DESKS[team]) for message, team in TICKETS]


def decision(question="{type: choice, criteria: [k1, k2, k3, k4]}"):
    return (
        f"owner: me\nquestions:\n  q: {question}\naccept: {{min_probability: 0.9}}\naudit_rate: 0"
    )


@contextmanager
def taught(folder, text, rows):
    write_decision(folder, text, "d")
    with Adjudge(folder) as judge:
        teach(judge, rows)
        yield judge


def teach(judge, rows):
    judge.add_labels("d", [LabelledCase(input=state, expected={"q": q}) for state, q in rows])
    return judge.learn("d")


def accuracy(judge, rows):
    verdicts = judge.decide_many("d", [Case(input=state) for state, _ in rows])
    return np.mean([v.chosen == str(label) for v, (_, label) in zip(verdicts, rows, strict=True)])


def test_each_probability_stays_with_its_own_option(tmp_path):
    rows = [("How much is the yearly plan?", "sales"), ("I was billed twice", "billing")]
    rows += [("The site is down", "outage")]
    text = decision("{type: choice, criteria: [billing, outage, sales]}")
    with taught(tmp_path, text, rows) as judge:
        for order in ("billing, outage, sales", "sales, outage, billing"):
            write_decision(tmp_path, text.replace("billing, outage, sales", order), "d")
            for message, label in rows:
                verdict = judge.decide("d", message)
                assert (verdict.model, verdict.chosen) == ("learned", label)
                assert ", ".join(verdict.scores) == order


def test_a_few_labels_help_and_more_drop_the_zero_shot_model(tmp_path):
    with taught(tmp_path, decision(), []) as judge:
        untaught = accuracy(judge, CODED[-60:])
        assert teach(judge, CODED[:16]).heads["q"].blends_zero_shot
        assert accuracy(judge, CODED[-60:]) > untaught + 0.2
        head = teach(judge, CODED[:300]).heads["q"]
        assert (head.labels, head.blends_zero_shot) == (300, False)
        assert accuracy(judge, CODED[-200:]) > 0.97
        (attempt,) = judge.receipt(judge.decide("d", CODED[-1][0]).id).attempts
        assert attempt.model == "learned"


def test_probabilities_follow_noisy_labels(tmp_path):
    rng = random.Random(0)
    noisy = [(m, rng.choice([*DESKS.values()]) if rng.random() < 0.4 else k) for m, k in CODED]
    with taught(tmp_path, decision(), noisy[:500]) as judge:
        verdicts = judge.decide_many("d", [Case(input=message) for message, _ in noisy[500:]])
        sureness = np.mean([max(verdict.scores.values()) for verdict in verdicts])
        assert sureness == pytest.approx(accuracy(judge, noisy[500:]), abs=0.08)


@pytest.mark.parametrize(
    ("question", "label"),
    [
        ("{type: noul, instructions: 'Is it of kind A?'}", lambda k: "yes" if k == "k1" else "no"),
        ("{type: score, criteria: [Wye, Zed, Ex, Vee]}", lambda k: int(k[1]) - 1),
    ],
)
def test_nouls_and_scores_learn(question, label, tmp_path):
    rows = [(message, label(desk)) for message, desk in CODED]
    with taught(tmp_path, decision(question), rows[:200]) as judge:
        assert accuracy(judge, rows[-100:]) > 0.9


def test_numbers_and_categories_are_used_and_a_case_without_one_is_not_covered(tmp_path):
    rng = random.Random(0)
    rows = []
    for message, _ in CODED[:500]:
        cost, block = rng.randint(1, 1000), rng.choice(["north", "south", "east"])
        desk = "k1" if cost > 700 else "k2" if block == "north" else "k3"
        rows.append(({"message": message, "cost": cost, "block": block}, desk))
    with taught(tmp_path, decision("{type: choice, criteria: [k1, k2, k3]}"), rows[:400]) as judge:
        assert "fields" in judge.status("d").heads["q"].features
        assert accuracy(judge, rows[400:]) > 0.9
        verdict = judge.decide("d", {"message": "The lift is broken", "block": "north"})
        assert (verdict.accepted, "lacks cost" in verdict.reason) == (False, True)


def test_a_novel_case_goes_to_a_person_or_out_of_scope(tmp_path):
    with taught(tmp_path, decision(), CODED[:300]) as judge:
        verdict = judge.decide("d", "What is the capital of Peru?")
        assert (verdict.outcome, "unlike any" in verdict.reason) == ("needs_review", True)
        write_decision(tmp_path, decision().replace("k4]", "k4, outside_scope]"), "d")
        judge.learn("d")
        assert judge.decide("d", "What is the capital of Peru?").outcome == "outside_scope"


def test_labels_outlive_a_new_option_and_a_rewording(tmp_path):
    text = decision("{type: choice, criteria: [repairs, rent, tenancy, neighbours]}")
    with taught(tmp_path, text, TICKETS[:200]) as judge:
        changed = text.replace(
            "criteria: [", "instructions: 'Who takes it?', criteria: [gardening, "
        )
        write_decision(tmp_path, changed, "d")
        for _ in ("before the refit", "after it"):
            assert judge.decide("d", "The lawn needs mowing and weeding").chosen == "gardening"
            assert accuracy(judge, TICKETS[-40:]) > 0.9
            assert judge.learn("d").heads["q"].labels == 200
        write_decision(tmp_path, text.replace(", rent", ""), "d")
        assert judge.learn("d").heads["q"].labels == sum(t != "rent" for _, t in TICKETS[:200])


def test_a_scores_labels_follow_their_level_when_one_is_inserted(tmp_path):
    rows = [(message, int(desk == "k1")) for message, desk in CODED[:60]]
    with taught(tmp_path, decision("{type: score, criteria: [Wye, Zed]}"), rows) as judge:
        write_decision(tmp_path, decision("{type: score, criteria: [Wye, Ex, Zed]}"), "d")
        counts = judge.learn("d").heads["q"].fewest_labels
    assert (counts["1"], counts["2"]) == (0, sum(level for _, level in rows))


def test_an_earlier_label_keeps_its_level_when_the_same_case_is_labelled_again(tmp_path):
    def text(levels):
        other = "r: {type: noul, instructions: A?}"
        return decision(f"{{type: score, criteria: {levels}}}\n  {other}\noutcome: q")

    with taught(tmp_path, text("[Wye, Zed]"), [("imported", 1)]) as judge:
        verdict = judge.decide("d", "decided")
        judge.label(verdict.id, {"q": 1})
        write_decision(tmp_path, text("[Wye, Ex, Zed]"), "d")
        judge.add_labels("d", [LabelledCase(input="imported", expected={"r": True})])
        judge.label(verdict.id, {"r": True})
        assert judge.learn("d").heads["q"].fewest_labels == {"0": 0, "1": 0, "2": 2}


def test_a_refit_that_measures_worse_is_not_served(tmp_path):
    rng = random.Random(0)
    with taught(tmp_path, decision(), CODED[:200]) as judge:
        before = judge.status("d").model
        after = teach(judge, [(m, rng.choice([*DESKS.values()])) for m, _ in CODED[200:900]])
        assert (after.model, after.heads["q"].kept_earlier) == (before, True)


def test_a_damaged_model_file_is_passed_over_and_rebuilt(tmp_path):
    with taught(tmp_path, decision(), CODED[:200]):
        (file,) = tmp_path.glob(".adjudge/models/d/*")
    assert file.suffix == ".safetensors"
    file.write_bytes(file.read_bytes()[:-9] + b"123456789")
    with Adjudge(tmp_path) as judge:
        assert judge.decide("d", "a").model == "local"
        judge.learn("d")
        assert judge.decide("d", "a").model == "learned"


def test_an_import_reports_what_it_could_not_use_and_counts_nothing_twice(tmp_path):
    write_decision(tmp_path, decision(), "d")
    labels = ["k1", "K2 ", "k9", "k9", "outside_scope"]
    cases = [LabelledCase(input=f"text {n}", expected={"q": q}) for n, q in enumerate(labels)]
    cases += [LabelledCase(input="no label"), LabelledCase(input="", expected={"q": "k1"})]
    with Adjudge(tmp_path) as judge:
        report = judge.add_labels("d", cases)
        assert (report.imported, report.unlabelled, list(report.refused)) == (3, 1, [6])
        assert report.unknown_labels == {"q": {"k9": 2}}
        cases[0] = LabelledCase(input="text 0", expected={"q": "k3"})
        again = judge.add_labels("d", cases)
        assert (again.imported, again.unchanged, judge.status("d").labels) == (1, 2, 3)


def test_a_column_of_1_to_3_is_read_as_the_levels_texts(tmp_path):
    rows = [("a", "1"), ("b", "1"), ("c", "2"), ("d", "3"), ("e", "3"), ("f", "3")]
    with taught(tmp_path, decision("{type: score, criteria: [1, 2, 3]}"), rows) as judge:
        assert judge.status("d").heads["q"].fewest_labels == {"0": 2, "1": 1, "2": 3}


def test_fields_that_give_the_label_away_are_flagged():
    rng = random.Random(0)
    states = [
        {
            "message": message,
            "assignee": f"{DESKS[team]} desk",
            "resolution": f"Closed as case {n} by the {team} office",
            "floor": rng.randint(1, 5),
        }
        | ({"closed": "yes"} if n < 150 else {})
        for n, (message, team) in enumerate(TICKETS[:200])
    ]
    labels = [team for _, team in TICKETS[:150]] + [None] * 50
    assert set(giveaways(states, labels)) == {"assignee", "resolution", "closed"}


def test_one_text_embeds_exactly_as_it_does_in_a_batch():
    embedder = Embedder.shared(LocalSettings().embedder)
    texts = [
        " ".join(m for m, _ in TICKETS[n : n + 1 + n % 6])
        for n in range(SINGLES_BEFORE_FIXING + 30)
    ]
    alone = np.vstack([embedder.embed([text]) for text in texts])
    assert alone == pytest.approx(embedder.embed(texts), abs=1e-5)


def wait_for(condition):
    deadline = time.monotonic() + 120
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.1)


def test_a_server_learns_unasked_and_an_adopted_question_needs_no_change_to_its_client(tmp_path):
    write_decision(tmp_path, decision(), "d")
    asked = {"any id": Choice(criteria=dict.fromkeys(DESKS.values()))}
    with serving(tmp_path) as server, Adjudge(url=server.url, admin_key=ADMIN_KEY) as judge:
        for message, desk in CODED[:60]:
            judge.label(judge.decide("d", message).id, {"q": desk})
            judge.label(judge.ask(message, asked).id, {"any id": desk})
        wait_for(lambda: (heads := judge.status("d").heads) and heads["q"].labels > 55)
        assert accuracy(judge, CODED[-40:]) > 0.75

        (recurring,) = judge.recurring_questions()
        assert (recurring.asked, judge.ask("a", asked).model) == (60, "local")
        assert judge.adopt(recurring.fingerprint, "desk").labels == 60
        wait_for(lambda: judge.status("desk").model)
        answers = [judge.ask(message, asked) for message, _ in CODED[:10]]
        assert [(a.model, a["any id"].choice) for a in answers] == [
            ("learned", k) for _, k in CODED[:10]
        ]
        other = {"any id": Choice(instructions="Which?", criteria=dict.fromkeys(DESKS.values()))}
        assert judge.ask("a", other).model == "local"

        cases = [LabelledCase(input=m, expected={"q": k}) for m, k in CODED[60:70]]
        assert judge.add_labels("d", cases).imported == 10
        assert len(judge.sample("d", cases, 3).audits) == 3
        assert judge.learn("d").heads["q"].labels == 70
