import json
import os
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from datetime import timedelta

import pytest
import sqlalchemy as sa
from conftest import REFUSED, TICKET, sql_editor, write_decision

from adjudge import Adjudge, Case, InvalidInput, LedgerError, NotFound, Noul
from adjudge.embedded import asking
from adjudge.ledger import database, schema
from adjudge.ledger.events import content_digest
from adjudge.ledger.masking import mask

pytestmark = pytest.mark.usefixtures("each_ledger")

UNSURE = [0.6, 0.3, 0.1]
LEGAL = {"legal": Noul(instructions="Is it legal?")}


def stored_bytes(folder):
    if os.environ.get("ADJUDGE_LEDGER"):
        with closing(sql_editor(folder)) as editor:
            rows = (editor.execute(f"TABLE {name}").fetchall() for name in schema.metadata.tables)
            return str(list(rows)).encode()
    return b"".join(file.read_bytes() for file in (folder / ".adjudge").glob("ledger.db*"))


def kinds(receipt):
    return [event.kind for event in receipt.history]


@pytest.mark.parametrize("case_id", ["t-1", None])
def test_one_case_submitted_twice_is_one_queue_entry(case_id, judge, script):
    script["team"] = UNSURE
    first = judge.decide("ticket", {"message": "a", "n": 1}, case_id=case_id)
    assert judge.decide("ticket", {"n": 1, "message": "a"}, case_id=case_id) == first
    assert judge.verdicts(queued=True) == [first]
    assert len(script.asked) == 1


def test_a_case_sent_from_many_threads_and_handles_has_one_verdict(judge, script, tmp_path):
    with Adjudge(tmp_path) as other, ThreadPoolExecutor(16) as pool:
        calls = [
            pool.submit(each.decide, "ticket", "a", case_id="1") for each in [judge, other] * 16
        ]
        assert len({call.result().id for call in calls}) == 1


def test_a_batch_that_repeats_a_case_id_keeps_the_last_input(judge, script):
    a, again, b = judge.decide_many("ticket", [Case(input=text, case_id="1") for text in "aab"])
    assert a == again
    assert judge.verdicts() == [b]
    assert judge.receipt(a.id).superseded_by == b.id


def test_accepted_cases_without_an_id_each_get_a_verdict(judge, script):
    assert judge.decide("ticket", "a").id != judge.decide("ticket", "a").id


def test_an_open_audit_does_not_answer_for_a_new_version(judge, script, tmp_path):
    write_decision(tmp_path, TICKET.replace("audit_rate: 0", "audit_rate: 1"))
    audited = judge.decide("ticket", "a")
    script.version, script["team"] = "2", [0.02, 0.03, 0.95]
    later = judge.decide("ticket", "a")
    assert (audited.outcome, later.outcome) == ("billing", "sales")
    assert judge.decide("ticket", "a") == later
    assert {each.id for each in judge.verdicts(queued=True)} == {audited.id, later.id}


@pytest.mark.parametrize("change", ["version", "model"])
def test_a_change_replaces_only_verdicts_that_are_still_open(change, judge, script, tmp_path):
    accepted = judge.decide("ticket", "a", case_id="accepted")
    script["team"] = UNSURE
    labelled = judge.decide("ticket", "a", case_id="labelled")
    judge.label(labelled.id, {"team": "sales"})
    pending = judge.decide("ticket", "a", case_id="pending")
    if change == "version":
        write_decision(tmp_path, TICKET.replace("500", "6000"))
    else:
        script.version = "2"
    assert judge.decide("ticket", "a", case_id="accepted") == accepted
    kept = judge.decide("ticket", "a", case_id="labelled")
    assert (kept.id, kept.outcome, kept.overridden) == (labelled.id, "sales", True)
    renewed = judge.decide("ticket", "a", case_id="pending")
    assert judge.verdicts(queued=True) == [renewed]
    assert kinds(judge.receipt(pending.id)) == ["verdict", "superseded"]


def test_a_case_from_a_file_joins_the_queue_when_asked_and_never_slips_out(judge, script):
    script["team"] = UNSURE
    (from_file,) = judge.decide_many("ticket", [Case(input="a", case_id="1")])
    assert not from_file.queued
    assert judge.decide("ticket", "a", case_id="1").queued
    assert [each.id for each in judge.verdicts(queued=True)] == [from_file.id]
    (changed,) = judge.decide_many("ticket", [Case(input="b", case_id="1")])
    assert judge.verdicts(queued=True) == [changed]


def test_a_label_that_arrives_after_its_verdict_was_replaced_still_counts(judge, script):
    script["team"] = UNSURE
    first = judge.decide("ticket", "a", case_id="1")
    script.version = "2"
    second = judge.decide("ticket", "a", case_id="1")
    assert judge.label(first.id, {"team": "sales"}).id == second.id
    script["team"] = [1.0, 0.0, 0.0]
    seen, unseen = (judge.decide("ticket", text, case_id="2") for text in "ab")
    judge.label(seen.id, {"team": "sales"})
    assert judge.receipt(unseen.id).queued


def test_an_outcome_stands_until_an_answer_behind_it_is_given(judge, script):
    verdict = judge.decide("ticket", "a")
    judge.label(verdict.id, outcome="legal_team")
    assert judge.label(verdict.id, {"team": "billing"}).outcome == "legal_team"
    assert judge.label(verdict.id, {"legal": False}).outcome == "billing"


def test_a_model_never_replaces_a_persons_label(judge, script):
    judge.label(judge.decide("ticket", "a", case_id="1").id, {"team": "sales"})
    for changed in "bc":
        verdict = judge.decide("ticket", changed, case_id="1")
        assert (verdict.outcome, verdict.accepted, verdict.queued) == ("needs_review", False, True)


def test_the_same_label_three_times_is_one_label(judge, script):
    script["team"] = UNSURE
    verdict = judge.decide("ticket", "a")
    for _ in range(3):
        receipt = judge.label(verdict.id, {"team": "billing"}, note="checked")
    assert kinds(receipt) == ["verdict", "label"]
    assert (receipt.outcome, receipt.queued, receipt.overridden) == ("billing", False, False)
    assert receipt.history[0].data["outcome"] == "needs_review"


@pytest.mark.parametrize(
    ("state", "label", "outcome", "labels", "queued"),
    [
        ({}, {"answers": {"legal": True}}, "legal_team", {"legal": "yes"}, False),
        ({}, {"answers": {"legal": False}}, "needs_review", {"legal": "no"}, True),
        ({}, {"outcome": "SALES"}, "sales", {"team": "sales"}, False),
        ({}, {"outcome": "legal_team"}, "legal_team", {}, False),
        ({}, {"outcome": "outside_scope"}, "outside_scope", {}, False),
        ({"refund": 900}, {"answers": {"team": "sales"}}, "sales", {"team": "sales"}, False),
        ({"blocked": True}, {"answers": {"team": "sales"}}, "reject", {"team": "sales"}, False),
    ],
)
def test_a_labels_outcome_is_the_rules_applied_to_it(
    state, label, outcome, labels, queued, judge, script
):
    script["team"] = UNSURE
    receipt = judge.label(judge.decide("ticket", {"message": "a", **state}).id, **label)
    assert (receipt.outcome, receipt.labels, receipt.queued) == (outcome, labels, queued)


@pytest.mark.parametrize(
    ("label", "message"),
    [
        ({"answers": {"tem": "sales"}}, "Did you mean 'team'"),
        ({"answers": {"team": "sails"}}, "not an option"),
        ({"answers": {"legal": "maybe"}}, "not yes or no"),
        ({"outcome": "refund"}, "not an outcome"),
        ({"note": "only a note"}, "needs `answers` or `outcome`"),
    ],
)
def test_a_bad_label_changes_nothing(label, message, judge, script):
    verdict = judge.decide("ticket", "a")
    with pytest.raises(InvalidInput, match=message):
        judge.label(verdict.id, **label)
    assert kinds(judge.receipt(verdict.id)) == ["verdict"]
    with pytest.raises(NotFound):
        judge.label("unknown", {"team": "sales"})


def test_a_queue_can_be_worked_after_its_file_is_gone(judge, script, tmp_path):
    verdict = judge.decide("ticket", "a")
    (tmp_path / "decisions/ticket.yaml").unlink()
    assert judge.label(verdict.id, {"legal": "yes"}).outcome == "legal_team"


def test_a_readback_that_contradicts_queues_the_verdict_but_does_not_change_it(judge, script):
    verdict = judge.decide("ticket", "a")
    assert not judge.readback(verdict.id, {"status": 200}, outcome="billing").queued
    receipt = judge.readback(verdict.id, outcome="sales")
    assert (receipt.outcome, receipt.queued) == ("billing", True)
    assert receipt.history[1].data["observed"] == {"status": 200}
    assert not judge.label(verdict.id, {"team": "billing"}).queued


def test_the_view_shows_readable_states_and_events_cannot_change(judge, script, sql):
    verdict = judge.decide("ticket", "café", case_id="1")
    judge.label(verdict.id, {"team": "sales"})
    (row,) = sql.execute("SELECT id, state, chosen, outcome, overridden, scores FROM verdicts")
    assert row[:5] == (verdict.id, '{"message":"café"}', "billing", "sales", 1)
    assert json.loads(row[5]) == verdict.scores
    ((digest, *content),) = sql.execute(
        "SELECT content_digest, salt, state, extra FROM events JOIN contents ON id = event_id"
    )
    assert digest == content_digest(*content)
    assert not sql.execute("SELECT 1 FROM events WHERE body LIKE '%café%'").fetchall()
    for change in ("UPDATE events SET body = ''", "DELETE FROM events"):
        with pytest.raises(REFUSED, match="cannot be changed"):
            sql.execute(change)


def test_a_verdict_that_cannot_be_recorded_is_not_returned(script, tmp_path, monkeypatch):
    monkeypatch.setattr(database, "LOCK_WAIT_SECONDS", 0.05)
    write_decision(tmp_path, TICKET)
    with Adjudge(tmp_path) as judge:
        first = judge.decide("ticket", "first")
        with closing(sql_editor(tmp_path)) as editor:
            editor.execute("BEGIN")
            editor.execute("UPDATE verdicts SET outcome = 'sales'")
            with pytest.raises(LedgerError, match="locked"):
                judge.decide("ticket", "a")
            with pytest.raises(LedgerError, match="locked"):
                judge.ask("a", LEGAL)
        assert judge.verdicts() == [first]
        assert judge.decide("ticket", "a").accepted


@pytest.mark.sqlite
def test_the_migrations_build_the_schema_that_the_code_uses(judge, sql, tmp_path):
    assert sql.execute("SELECT * FROM alembic_version").fetchall() == [(schema.REVISION,)]
    engine = sa.create_engine(f"sqlite:///{tmp_path}/.adjudge/ledger.db")
    for name, table in schema.metadata.tables.items():
        built = {each["name"]: each["nullable"] for each in sa.inspect(engine).get_columns(name)}
        assert built == {column.name: column.nullable for column in table.columns}
    engine.dispose()


@pytest.mark.sqlite
def test_a_newer_or_damaged_ledger_is_refused(judge, sql, tmp_path):
    sql.execute("UPDATE alembic_version SET version_num = '9999'")
    with pytest.raises(LedgerError, match="newer Adjudge"):
        Adjudge(tmp_path)
    (tmp_path / "other/.adjudge").mkdir(parents=True)
    (tmp_path / "other/.adjudge/ledger.db").write_text("not a database " * 99)
    with pytest.raises(LedgerError, match="not a database"):
        Adjudge(tmp_path / "other")


@pytest.mark.sqlite
def test_the_private_folder_is_private(judge, tmp_path):
    assert (tmp_path / ".adjudge").stat().st_mode & 0o777 == 0o700
    assert (tmp_path / ".adjudge/.gitignore").read_text() == "*\n"


def test_questions_are_recorded_masked_and_never_queued(judge, script, tmp_path):
    answers = judge.ask({"note": "my password is hunter22", "apiKey": "k-123456"}, LEGAL)
    receipt = judge.receipt(answers.id)
    assert receipt.state == {"note": "my password is [masked]", "apiKey": "[masked]"}
    assert (receipt.questions, receipt.answers, receipt.queued) == (LEGAL, answers, False)
    assert b"hunter22" not in stored_bytes(tmp_path)


def test_record_false_keeps_receipts_only(script, tmp_path):
    with Adjudge(tmp_path) as judge:
        judge.ask("private words", LEGAL, record=False)
    (tmp_path / "adjudge.yaml").write_text("record: false")
    with Adjudge(tmp_path) as judge:
        judge.ask("private words", LEGAL)
        assert len(judge.verdicts()) == 2
        assert b"private words" not in stored_bytes(tmp_path)


def test_unlabelled_states_expire(judge, script, tmp_path, monkeypatch):
    fresh = judge.ask("still fresh", LEGAL)
    monkeypatch.setattr(asking, "UNLABELLED_STATES_LAST", timedelta(seconds=-1))
    old, labelled = judge.ask("long forgotten", LEGAL), judge.ask("kept", LEGAL)
    judge.label(labelled.id, {"legal": True})
    with Adjudge(tmp_path) as later:
        states = [later.receipt(each.id).state for each in (fresh, old, labelled)]
        assert states == ["still fresh", None, "kept"]
        assert kinds(later.receipt(old.id)) == ["verdict", "expired"]
    assert b"long forgotten" not in stored_bytes(tmp_path)


@pytest.mark.parametrize(
    "text",
    [
        "curl -H 'Authorization: Bearer SECRET99' x",
        "export DB_PASSWORD=SECRET99",
        '{"api_key": "a SECRET99"}',
        "postgres://app:SECRET99@db/main",
        "login --token SECRET99",
        "my password is: SECRET99",
        "secret_key_base  = SECRET99",
        "curl -u admin:SECRET99",
        "Cookie: a=1; session=SECRET99",
        {"name": "password", "value": "SECRET99"},
        "use sk-" + "a" * 20 + "SECRET99",
        "-----BEGIN RSA PRIVATE KEY-----\nSECRET99",
    ],
)
@pytest.mark.sqlite
def test_credentials_are_masked(text):
    assert "SECRET99" not in str(mask(text))


@pytest.mark.sqlite
def test_ordinary_text_is_not_masked():
    ordinary = {
        "text": "I forgot my password. The basic subscription at https://a.example/b",
        "n": 1,
    }
    assert mask(ordinary) == ordinary
