"""A teacher's answers train `learned`, and certificates keep to the upstreams that they tested."""

import random
import shutil

import pytest
from conftest import write_decision, write_settings
from tickets import tickets
from upstreams import Stub, jev

from adjudge import Adjudge, Case, Choice, ConfigError, LabelledCase, ModelError
from adjudge.embedded import deciding

TICKETS = tickets()
TRUTH = dict(TICKETS)
MESSAGES = list(TRUTH)
TEAMS = ["repairs", "rent", "tenancy", "neighbours"]
QUESTION = {"which": Choice(criteria=dict.fromkeys(TEAMS))}
DECISION = f"owner: me\naudit_rate: 0\nquestions:\n  team: {{type: choice, criteria: {TEAMS}}}\n"
TAUGHT = f"{DECISION}accept: {{max_disagreement: 0.05}}\n"


def teacher(version="jev-1.14.0", **changed):
    def pick(state, _):
        team = TRUTH.get(state, "rent")
        return changed.get(team, team)

    return jev(pick, version)


def opened(folder, up, decision=None):
    model = {"kind": "systemone", "url": up.url, "price": {"input": 10}, "retries": 0}
    write_settings(folder, models={"jev": model}, default_models=["learned", "jev"])
    if decision:
        write_decision(folder, decision, "d")
    return Adjudge(folder)


def decide(judge, messages):
    return judge.decide_many("d", [Case(input=each) for each in messages])


@pytest.fixture(autouse=True)
def seeded(monkeypatch):
    monkeypatch.setattr(deciding, "draws", random.Random(0))


@pytest.fixture(scope="module")
def schooled(tmp_path_factory):
    folder, up = tmp_path_factory.mktemp("taught"), Stub(teacher())
    with opened(folder, up, TAUGHT) as judge:
        verdicts = decide(judge, MESSAGES[:700])
        assert {(v.model, v.accepted, v.certified) for v in verdicts} == {("jev", True, False)}
        status = judge.learn("d")
    assert len(up.posts) == 700  # certifying asks the teacher nothing more
    assert (status.certificate.max_disagreement, status.certificate.max_error) == (0.05, None)
    assert (status.labels, status.teaching.model_labelled) == (0, 700)
    assert status.heads["team"].labels + status.certificate.cases == 700
    yield folder, up
    up.close()


@pytest.fixture
def taught(schooled, tmp_path):
    folder, up = schooled
    shutil.copytree(folder, tmp_path, dirs_exist_ok=True)
    up.reply, up.posts = teacher(), []
    with opened(tmp_path, up) as judge:
        yield judge, up


def test_a_certified_student_saves_calls_and_a_share_is_still_checked(taught):
    judge, up = taught
    verdicts = decide(judge, [*MESSAGES[700:1000], "Who won the match last night?"])
    own = [each for each in verdicts if each.model == "learned"]
    assert 120 < len(own) == 301 - len(up.posts) < 220
    assert all(each.certified and "max_disagreement 0.05" in each.reason for each in own)
    assert (verdicts[-1].model, verdicts[-1].accepted) == ("jev", True)
    report = judge.status("d").teaching
    assert (report.calls, report.calls_saved) == (700 + len(up.posts), len(own))
    assert (report.spent, report.saved) == pytest.approx((report.calls / 100, len(own) / 100))


def test_a_new_teacher_version_withdraws_the_certificate(taught):
    judge, up = taught
    up.reply = teacher("jev-1.16.0")
    decide(judge, MESSAGES[700:720])
    status = judge.learn("d")
    assert (status.certified, "now answers as jev-1.16.0" in status.reason) == (False, True)
    assert {each.model for each in decide(judge, MESSAGES[720:])} == {"jev"}
    assert judge.learn("d").certificate.upstreams == {"jev": ["jev-1.16.0"]}


def test_a_teacher_that_changes_its_mind_withdraws_it_too(taught):
    judge, up = taught
    up.reply = teacher(neighbours="tenancy")
    decide(judge, MESSAGES[700:900])
    assert "disagreed with the teacher" in judge.status("d").withdrawal


def test_with_the_teacher_down_only_certified_verdicts_are_accepted(taught):
    judge, up = taught
    up.reply = lambda _: (500, {}, {})
    *known, novel = decide(judge, [*MESSAGES[700:760], "Who won the match last night?"])
    assert all(each.certified for each in known if each.accepted)
    assert sum(each.accepted for each in known) > 45
    assert novel.outcome == "needs_review"


def test_a_teachers_labels_train_but_never_prove_an_error_rate(taught, tmp_path):
    judge, _ = taught
    write_decision(tmp_path, f"{DECISION}teacher: jev\n", "d")
    status = judge.learn("d")
    assert (status.certified, status.heads["team"].labels) == (False, 700)
    assert not any(each.accepted for each in decide(judge, MESSAGES[700:720]))
    write_decision(tmp_path, DECISION, "d")  # and with teaching off, they do not even train
    assert judge.learn("d").heads == {}


def test_teaching_is_off_by_default(tmp_path, stub):
    with opened(tmp_path, stub(teacher()), f"{DECISION}accept: advisory") as judge:
        decide(judge, MESSAGES[:50])
        status = judge.learn("d")
    assert (status.heads, status.teaching) == ({}, None)


def test_a_persons_label_outranks_the_teachers(tmp_path, stub):
    decision = f"{DECISION}teacher: jev\naccept: advisory"
    with opened(tmp_path, stub(teacher(neighbours="tenancy")), decision) as judge:
        messages = MESSAGES[:120]
        for verdict, message in zip(decide(judge, messages * 2), messages, strict=False):
            if TRUTH[message] == "neighbours":
                judge.label(verdict.id, {"team": "neighbours"})
        judge.learn("d")
        assert judge.decide("d", "A dog next door barks all day").chosen == "neighbours"


@pytest.mark.parametrize(
    ("rest", "cause"),
    [
        ("models: [learned, local]\naccept: {max_disagreement: 0.02}", "needs a `teacher`"),
        ("teacher: local", "no upstream 'local'"),
        ("teacher: jev\nmodels: [jev]", "must have learned and jev"),
        ("models: [learned, local, jev]\naccept: {max_disagreement: 0.02}", "only learned and jev"),
    ],
)
def test_a_teacher_that_cannot_teach_is_an_error(tmp_path, stub, rest, cause):
    with opened(tmp_path, stub(teacher()), DECISION + rest) as judge:
        with pytest.raises(ConfigError, match=cause):
            judge.decide("d", "Hi")


def test_an_adopted_question_is_forwarded_until_learned_can_vouch_for_it(tmp_path, stub):
    up = stub(teacher())
    with opened(tmp_path, up) as judge:

        def models(messages, **options):
            return [judge.ask(each, QUESTION, **options).model for each in messages]

        models(MESSAGES[:1])
        judge.adopt(judge.recurring_questions()[0].fingerprint, "d", teach=True)
        file = tmp_path / "decisions" / "d.yaml"
        file.write_text(file.read_text().replace("0.02", "0.05"))
        models(MESSAGES[:20], record=False)
        assert set(models(MESSAGES[:600])) == {"jev-1.14.0"}
        status = judge.learn("d")
        assert (status.certified, status.teaching.model_labelled) == (True, 600)
        answers = [judge.ask(each, QUESTION) for each in MESSAGES[600:700]]
        assert 35 < [each.model for each in answers].count("learned") < 80
        assert [each["which"].choice for each in answers] == [TRUTH[m] for m in MESSAGES[600:700]]
        assert set(models(["Who won the match last night?"] * 5)) == {"jev-1.14.0"}
        assert set(models(MESSAGES[700:710], model="jev-1.13.0")) == {"jev-1.14.0"}
        up.reply = lambda _: (500, {}, {})
        with pytest.raises(ModelError):  # rather than an answer that it cannot vouch for
            models(["Who won the match last night?"])


def test_a_certificate_for_a_ladder_lapses_with_its_upstreams_version(tmp_path, stub, script):
    up = stub(teacher())
    script["team"] = [0.97, 0.01, 0.01, 0.01]
    with opened(tmp_path, up, f"{DECISION}models: [jev, local]") as judge:
        rows = [LabelledCase(input=m, expected={"team": team}) for m, team in TICKETS[:500]]
        reserved = judge.add_labels("d", rows, random_sample=True).reserved
        assert judge.learn("d").certified
        assert len(up.posts) == reserved
        more = [LabelledCase(input=m, expected={"team": team}) for m, team in TICKETS[500:510]]
        reserved += judge.add_labels("d", more, random_sample=True).reserved
        assert (judge.learn("d").certified, len(up.posts)) == (True, reserved)  # none paid twice
        assert judge.decide("d", MESSAGES[600]).certified

        up.reply = lambda _: (500, {}, {})  # `local` is sure, but was never tested in its place
        assert "A model in the ladder failed" in judge.decide("d", MESSAGES[601]).reason
        up.reply = teacher("jev-1.16.0")
        assert not judge.decide("d", MESSAGES[602]).accepted
        assert not judge.status("d").certified
        assert judge.learn("d").certificate.upstreams == {"jev": ["jev-1.16.0"]}


def test_checks_that_the_teacher_refuses_count_against_agreement(taught):
    judge, up = taught
    up.reply = lambda body: (400, {}, {}) if TRUTH[body["state"]] == "rent" else teacher()(body)
    decide(judge, MESSAGES[700:900])
    assert "disagreed with the teacher" in judge.status("d").withdrawal


def test_agreement_is_with_the_outcome_that_the_teachers_probabilities_gave(tmp_path, stub):
    def unsure_of_rent(body):
        return jev(
            lambda state, _: TRUTH[state], sure=0.6 if TRUTH[body["state"]] == "rent" else 0.98
        )(body)

    rule = 'rules: [{when: "answers.team.probabilities.rent > 0.9", then: refund}]'
    with opened(tmp_path, stub(unsure_of_rent), TAUGHT + rule) as judge:
        decide(judge, MESSAGES[:700])
        judge.learn("d")
        assert "refund" not in {each.outcome for each in decide(judge, MESSAGES[700:800])}


def test_nothing_is_vouched_for_where_another_model_could_take_the_checks(taught, tmp_path, script):
    judge, up = taught
    judge.ask(MESSAGES[0], QUESTION)
    adopts = judge.recurring_questions()[0].fingerprint
    script["which"] = [0.97, 0.01, 0.01, 0.01]
    write_decision(tmp_path, f"{TAUGHT}teacher: jev\nadopts: '{adopts}'", "d")
    model = {"kind": "systemone", "url": up.url}
    write_settings(tmp_path, models={"jev": model}, default_models=["learned", "local", "jev"])
    with Adjudge(tmp_path) as reopened:
        assert {reopened.ask(each, QUESTION).model for each in MESSAGES[:20]} == {"local"}
        report = reopened.status("d").teaching
    assert (report.model_labelled, report.calls_saved) == (700, 0)
