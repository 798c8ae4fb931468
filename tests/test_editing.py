"""The editable view, retraction, and the hash chain."""

import json
import os
import shutil
import sqlite3
from contextlib import closing

import pytest
import sqlalchemy as sa
from alembic import command
from alembic.config import Config
from conftest import ADMIN, REFUSED, ROOT, TICKET, adjudge, eventually, serving, write_decision

from adjudge import Adjudge, Case, InvalidInput, LedgerError
from adjudge.embedded import training
from adjudge.ledger import chain, database
from adjudge.ledger.opening import open_database

pytestmark = pytest.mark.usefixtures("each_ledger")


def verify(folder, head=None):
    with closing(open_database(folder / ".adjudge", os.environ.get("ADJUDGE_LEDGER"))) as ledger:
        return chain.verify(ledger, head)


def kinds(judge, verdict):
    return [event.kind for event in judge.receipt(verdict.id).history]


@pytest.mark.parametrize("column", ["outcome", "chosen"])
def test_an_update_is_an_override_and_the_original_stays(judge, script, sql, column, tmp_path):
    verdict = judge.decide("ticket", "Hi", case_id="1")
    for _ in range(2):
        sql.execute(f"UPDATE verdicts SET {column} = ' Sales' WHERE case_id = '1'")
        sql.execute("UPDATE verdicts SET outcome = outcome, chosen = chosen, state = state")
    row = sql.execute(f"SELECT {column}, outcome, overridden FROM verdicts").fetchone()
    assert row == ("sales", "sales", 1)
    again = judge.decide("ticket", "Hi", case_id="1")
    assert (again.id, again.outcome, again.chosen) == (verdict.id, "sales", "billing")
    original, edit = judge.receipt(verdict.id).history
    assert (original.data["outcome"], edit.kind, edit.author) == ("billing", "override", "sql")
    assert verify(tmp_path).ok


@pytest.mark.parametrize(
    ("statement", "cause"),
    [
        (
            "UPDATE verdicts SET outcome = CASE case_id WHEN '1' THEN 'sales' ELSE '?' END",
            "not an outcome",
        ),
        ("UPDATE verdicts SET outcome = NULL", "not an outcome"),
        ("UPDATE verdicts SET outcome = 'sales', state = '{}'", "Only outcome and chosen"),
        ("UPDATE verdicts SET overridden = true", "Only outcome and chosen"),
        ("UPDATE verdicts SET outcome = 'sales', chosen = 'technical'", "the same value"),
        ("DELETE FROM verdicts", "ledger erase"),
        ("INSERT INTO verdicts (id) VALUES ('a')", "cannot be added"),
    ],
)
def test_other_edits_are_refused_whole(judge, script, sql, statement, cause):
    judge.decide_many("ticket", [Case(input="Hi", case_id=n) for n in "12"])
    with pytest.raises(REFUSED, match=cause):
        sql.execute(statement)
    assert {(each.outcome, each.labelled) for each in judge.verdicts()} == {("billing", False)}


def test_an_override_trains_only_where_it_identifies_an_answer(tmp_path, sql):
    write_decision(tmp_path, TICKET)
    with Adjudge(tmp_path) as judge:
        ids = [judge.decide("ticket", f"I was billed {n} times", case_id=n).id for n in range(3)]
    sql.execute(
        "UPDATE verdicts SET outcome = CASE case_id WHEN '0' THEN 'legal_team' ELSE 'sales' END"
    )
    with Adjudge(tmp_path) as judge:
        assert judge.learn("ticket").heads["team"].labels == 2
        assert [judge.receipt(each).labels for each in ids] == [{}, *[{"team": "sales"}] * 2]
        assert judge.receipt(ids[0]).outcome == "legal_team"


def test_a_mistaken_batch_is_retracted_and_unlearned(tmp_path, sql):
    write_decision(tmp_path, TICKET.replace("0.9}", "1}"))
    with Adjudge(tmp_path) as judge:
        first, second, third = (judge.decide("ticket", f"Billed {n} times") for n in range(3))
        judge.label(first.id, {"team": "technical"})
        sql.execute("UPDATE verdicts SET outcome = 'sales'")
        judge.label(third.id, {"team": "billing"})
        assert judge.learn("ticket").heads["team"].labels == 3
        (batch,) = json.loads(adjudge("ledger", "retract", "--json", "--dir", tmp_path).stdout)
        assert batch["verdicts"] == 3
        assert adjudge("ledger", "retract", batch["ts"], "--dir", tmp_path).returncode == 0
        now = [judge.receipt(each.id) for each in (first, second, third)]
        assert [(each.outcome, each.queued, each.labels) for each in now] == [
            ("technical", False, {"team": "technical"}),
            ("needs_review", True, {}),
            ("billing", False, {"team": "billing"}),
        ]
        assert kinds(judge, second) == ["verdict", "override", "label", "retracted"]
        status = judge.learn("ticket")
        assert (status.heads["team"].labels, status.queued, status.overridden) == (2, 1, 1)
        assert adjudge("ledger", "retract", batch["ts"], "--dir", tmp_path).returncode == 2
    assert verify(tmp_path).ok


def test_a_later_label_does_not_keep_a_retracted_answer_alive(judge, script, sql, tmp_path):
    verdict = judge.decide("ticket", "Hi", case_id="a\0b")
    sql.execute("UPDATE verdicts SET chosen = 'sales'")
    assert judge.label(verdict.id, {"legal": False}, note="Calm").outcome == "sales"
    assert adjudge("ledger", "retract", "0:", "--onwards", "--dir", tmp_path).returncode == 0
    receipt = judge.receipt(verdict.id)
    assert (receipt.outcome, receipt.labels) == ("billing", {"legal": "no"})
    assert receipt.said[-1].data["note"] == "Calm"
    assert verify(tmp_path).ok


def test_a_fit_is_void_if_a_label_is_retracted_during_it(tmp_path, script, monkeypatch):
    write_decision(
        tmp_path, TICKET.replace("min_probability: 0.9", "max_error: 0.1") + "models: local"
    )
    with Adjudge(tmp_path) as judge:
        drawn = judge.sample("ticket", [Case(input=f"Case {n}") for n in range(40)]).audits
        ids = [judge.label(each[6:], {"team": "billing"}).id for each in drawn.values()]
        commit = training._Run._commit
        with monkeypatch.context() as patch:
            patch.setattr(
                training._Run, "_commit", lambda run: (judge.retract(ids[0]), commit(run))
            )
            assert not judge.learn("ticket").certified
        assert judge.status("ticket").history == []


def test_labels_are_retracted_one_at_a_time(judge, script):
    verdict = judge.decide("ticket", "Hi")
    for team in ("sales", "technical"):
        judge.label(verdict.id, {"team": team})
    assert judge.retract(verdict.id).outcome == "sales"
    back = judge.retract(verdict.id)
    assert (back.outcome, back.labelled, back.queued) == ("billing", False, False)
    with pytest.raises(InvalidInput, match="no label"):
        judge.retract(verdict.id)
    assert judge.label(verdict.id, {"team": "technical"}).outcome == "technical"


def test_questions_without_a_decision_can_be_corrected_too(judge, script, sql):
    script["q"] = [0.9, 0.1]
    answers = judge.ask("Hi", {"q": {"type": "score", "criteria": ["1", "0"]}})
    sql.execute("UPDATE verdicts SET chosen = '1'")
    judge.learn("ticket")
    assert judge.receipt(answers.id).labels == {"q": "1"}


def test_an_editor_that_holds_the_write_lock(tmp_path, script, sql, monkeypatch):
    monkeypatch.setattr(database, "LOCK_WAIT_SECONDS", 0.2)
    write_decision(tmp_path, TICKET)
    with Adjudge(tmp_path) as judge:
        verdict = judge.decide("ticket", "Hi", case_id="1")
        sql.execute("BEGIN")
        sql.execute("UPDATE verdicts SET outcome = 'sales'")
        with pytest.raises(LedgerError, match="in an SQL editor, commit"):
            judge.decide("ticket", "Another")
        assert judge.decide("ticket", "Hi", case_id="1").outcome == "billing"
        assert (judge.status("ticket").verdicts, verify(tmp_path).ok) == (1, True)
        sql.execute("COMMIT")
        assert judge.decide("ticket", "Another").accepted
        assert judge.receipt(verdict.id).outcome == "sales"
    assert (verify(tmp_path).ok, verify(tmp_path).unsealed) == (True, 0)


def test_a_running_server_seals_and_learns_an_edit(tmp_path, sql):
    write_decision(tmp_path, TICKET)
    with serving(tmp_path) as client:
        verdict = client.post(
            "/decide", json={"decision": "ticket", "input": "Billed twice"}
        ).json()
        sql.execute("UPDATE verdicts SET outcome = 'sales'")
        path = f"/verdicts/{verdict['id']}"
        eventually(lambda: client.get(path, headers=ADMIN).json()["labels"] == {"team": "sales"})
        eventually(lambda: verify(tmp_path).unsealed == 0)


@pytest.fixture
def ids(tmp_path, script, sql, each_ledger):
    """Five sealed verdicts, in a ledger whose guards someone has dropped."""
    write_decision(tmp_path, TICKET)
    with Adjudge(tmp_path) as judge:
        made = [judge.decide("ticket", f"Case {n}", case_id=n).id for n in range(5)]
    for name in ("events_no_update", "events_no_delete", "chain_no_update", "chain_no_delete"):
        sql.execute(
            f"DROP TRIGGER {name}" + f" ON {name.split('_')[0]}" * (each_ledger != "sqlite")
        )
    return made


def swap(table, column):
    return f"""UPDATE {table} SET {column} = -{column} WHERE {column} IN (4, 5);
        UPDATE {table} SET {column} = 9 + {column} WHERE {column} < 0"""


@pytest.mark.parametrize(
    ("tampering", "problem", "at"),
    [
        ("UPDATE events SET body = replace(body, 'billing', 'sales') WHERE seq > 3", "altered", 2),
        ("UPDATE events SET author = 'someone' WHERE seq = 4", "altered", 2),
        ("DELETE FROM events WHERE seq = 4", "is missing", 2),
        ("DELETE FROM events WHERE seq = 4; DELETE FROM chain WHERE seq = 4", "a gap", 3),
        (swap("events", "seq"), "reordered", 2),
        (swap("chain", "position"), "reordered", 3),
        ("UPDATE contents SET state = '1' WHERE state LIKE '%Case 2%'", "altered content", 2),
        ("DELETE FROM contents WHERE state LIKE '%Case 2%'", "no event that erased", 2),
        ("DELETE FROM chain WHERE seq = 6", "outside the chain", 4),
        ("UPDATE standing SET outcome = 'sales' WHERE case_id = '2'", "outside the view", 2),
        ("UPDATE standing SET picked = 'sales' WHERE case_id = '2'", "outside the view", 2),
        ("UPDATE standing SET labels = '{}' WHERE case_id = '2'", "outside the view", 2),
        ("DELETE FROM standing WHERE case_id = '2'", "missing from the table", 2),
    ],
)
def test_verify_names_the_first_event_at_fault(tmp_path, sql, ids, tampering, problem, at):
    assert verify(tmp_path).ok
    for statement in tampering.split(";"):
        sql.execute(statement)
    found = verify(tmp_path)
    assert (found.ok, problem in found.problem, found.event) == (False, True, ids[at]), found


def test_only_a_head_kept_elsewhere_shows_a_clean_cut(tmp_path, sql, ids):
    head = json.loads(adjudge("ledger", "verify", "--json", "--dir", tmp_path).stdout)["head"]
    sql.execute("UPDATE verdicts SET outcome = 'sales' WHERE case_id = '0'")
    done = adjudge("ledger", "verify", "--head", head, "--dir", tmp_path)
    assert (done.returncode, "6 events sealed, 1 unsealed" in done.stdout) == (0, True)
    for table, column in (("events", "id"), ("chain", "event_id"), ("standing", "id")):
        sql.execute(f"DELETE FROM {table} WHERE {column} = '{ids[-1]}'")
    assert verify(tmp_path).ok
    done = adjudge("ledger", "verify", "--head", head, "--dir", tmp_path)
    assert (done.returncode, "cut short or rewritten" in done.stdout) == (1, True)


@pytest.mark.sqlite
def test_a_ledger_of_the_first_format_opens_whole(tmp_path, script, sql):
    write_decision(tmp_path, TICKET)
    with Adjudge(tmp_path) as judge:
        verdicts = [judge.decide("ticket", f"Case {n}", case_id=n) for n in range(3)]
        before = judge.label(verdicts[0].id, {"team": "sales"}, note="An upsell")
    old = tmp_path / "old"
    (old / ".adjudge").mkdir(parents=True)
    shutil.copytree(tmp_path / "decisions", old / "decisions")
    with sa.create_engine(
        f"sqlite:///{old}/.adjudge/ledger.db", poolclass=sa.NullPool
    ).begin() as new:
        config = Config(attributes={"connection": new})
        config.set_main_option("script_location", str(ROOT / "src/adjudge/ledger/migrations"))
        command.upgrade(config, "0001")
    sql.execute(f"ATTACH '{old}/.adjudge/ledger.db' AS old")
    for table in ("events", "contents", "standing", "examples", "secrets"):
        columns = ", ".join(row[1] for row in sql.execute(f"PRAGMA old.table_info({table})"))
        sql.execute(f"REPLACE INTO old.{table} SELECT {columns} FROM main.{table}")
    sql.execute("DETACH old")
    with Adjudge(old) as judge, closing(sqlite3.connect(old / ".adjudge/ledger.db")) as editor:
        assert judge.receipt(before.id) == before
        editor.execute("UPDATE verdicts SET outcome = 'reject' WHERE case_id = '1'")
        editor.commit()
        assert judge.decide("ticket", "Case 2", case_id=2).id == verdicts[2].id
        status = judge.status("ticket")
        assert (status.verdicts, status.overridden, status.labels) == (3, 2, 1)
    assert (verify(old).ok, verify(old).sealed + verify(old).unsealed) == (True, 6)
