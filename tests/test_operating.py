"""Listing, export, backup, erasure, retention and redaction."""

import csv
import json
import os
import subprocess
import time
from contextlib import closing
from datetime import UTC, datetime, timedelta
from pathlib import Path

import polars as pl
import pytest
from conftest import TICKET, adjudge, serving, sql_editor, write_decision, write_settings
from tickets import tickets

from adjudge import Adjudge, Case, ConfigError, LabelledCase
from adjudge.ledger import listing

pytestmark = pytest.mark.usefixtures("each_ledger")

AWKWARD = '=HYPERLINK("x"), she said\n"twice"'


def stored(folder):
    files = (folder / ".adjudge").rglob("*")
    if os.environ.get("ADJUDGE_LEDGER"):
        with closing(sql_editor(folder)) as editor:
            editor.execute("CHECKPOINT")
            where = """SELECT current_setting('data_directory') || '/base/' || oid
                       FROM pg_database WHERE datname = current_database()"""
            files = [*files, *Path(editor.execute(where).fetchone()[0]).iterdir()]
    # By another process: closing the file here would drop this one's SQLite locks.
    return subprocess.run(["cat", *filter(Path.is_file, files)], capture_output=True).stdout


def test_filters_and_search(judge, script, monkeypatch):
    monkeypatch.setattr(listing, "SEARCHED_AT_ONCE", 3)
    monkeypatch.setattr(listing, "SEARCH_SECONDS", 0)
    texts = [f"Case {n}: {'50% off the “Big” lamp' if n % 7 == 0 else 'a lamp'}" for n in range(30)]
    made = judge.decide_many(
        "ticket", [Case(input=t, case_id=f"c{n}") for n, t in enumerate(texts)]
    )
    middle = datetime.now(UTC)
    judge.decide("ticket", {"message": "Hi", "blocked": True}, case_id="rule")
    judge.label(made[3].id, {"team": "sales"})

    def found(**wanted):
        return [each.case_id for each in judge.verdicts(**wanted)]

    assert found(search="0% OFF THE “big”") == ["c28", "c21", "c14", "c7", "c0"]
    assert found(search="%", limit=2) == ["c28", "c21"]
    assert found(search="c12") + found(search=made[5].id) == ["c12", "c5"]
    assert found(model="rules") == found(since=middle) == found(outcome="reject") == ["rule"]
    assert found(overridden=True, decision="ticket", model="local") == ["c3"]
    assert found(search="lamp", since=middle) == []
    assert len(found(until=middle)) == 30
    assert found(since=(middle + timedelta(days=1)).date().isoformat()) == []


def test_export_keeps_its_columns_and_its_text(tmp_path, script):
    questions = "questions: {team: {type: choice, criteria: [billing, technical, sales]}}"
    write_decision(tmp_path, f"owner: me\naccept: advisory\n{questions}")
    with Adjudge(tmp_path) as judge:
        judge.decide("ticket", AWKWARD, case_id="+1")
        judge.label(judge.decide("ticket", {"message": "Café"}).id, {"team": "sales"})
    for suffix in ("csv", "parquet"):
        done = adjudge("ledger", "export", tmp_path / f"out.{suffix}", "--dir", tmp_path)
        assert done.returncode == 0, done.stderr
    with (tmp_path / "out.csv").open(encoding="utf-8-sig", newline="") as file:
        rows = [(r["case_id"], r["state"], r["outcome"]) for r in csv.DictReader(file)]
    assert rows == [("'+1", f"'{AWKWARD}", "billing"), ("", '{"message":"Café"}', "sales")]
    table = pl.read_parquet(tmp_path / "out.parquet").select("state", "overridden")
    assert table.rows() == [(AWKWARD, False), ('{"message":"Café"}', True)]
    lines = adjudge("ledger", "export", "--dir", tmp_path).stdout.splitlines()
    assert [json.loads(line)["labels"] for line in lines] == [None, {"team": "sales"}]


def test_a_backup_made_under_a_write_lock_is_a_whole_ledger(
    judge, script, sql, tmp_path, monkeypatch
):
    verdict = judge.decide("ticket", "Hi")
    copy = tmp_path / "restored" / ".adjudge" / "ledger.db"
    copy.parent.mkdir(parents=True)
    sql.execute("BEGIN")
    sql.execute("UPDATE verdicts SET outcome = 'sales'")
    assert adjudge("ledger", "backup", copy, "--dir", tmp_path).returncode == 0
    assert adjudge("ledger", "backup", copy, "--dir", tmp_path).returncode == 2
    sql.execute("ROLLBACK")
    assert copy.stat().st_mode & 0o077 == 0
    monkeypatch.delenv("ADJUDGE_LEDGER", raising=False)
    with Adjudge(tmp_path / "restored") as restored:
        assert restored.receipt(verdict.id) == judge.receipt(verdict.id)
    assert adjudge("ledger", "verify", "--dir", tmp_path / "restored").returncode == 0


def test_erasing_leaves_no_trace_in_any_file_and_replaces_the_model(tmp_path, sql):
    secret = "Zebedee Quillfeather's boiler has burst. " * 150  # over a page long
    questions = "questions: {team: {type: choice, criteria: [repairs, rent, tenancy, neighbours]}}"
    write_decision(tmp_path, f"owner: me\naudit_rate: 0\n{questions}", "d")
    write_settings(tmp_path, webhooks=[{"url": "http://127.0.0.1:1", "secret_env": "SECRET"}])
    with Adjudge(tmp_path) as judge:
        rows = [LabelledCase(input=m, expected={"team": team}) for m, team in tickets()[:500]]
        judge.add_labels("d", rows, random_sample=True)
        judge.add_labels("d", [LabelledCase(input=secret, expected={"team": "repairs"})])
        first = judge.learn("d")
        judge.decide("d", "An early note from Zebedee", case_id="z")
        verdict = judge.decide("d", secret, case_id="z")
        judge.label(verdict.id, {"team": "repairs"}, note="Rang Zebedee")
        judge.readback(verdict.id, {"fixed for": "Zebedee"})
        other = judge.decide("d", "The lift is stuck", case_id="y")
    sql.execute("UPDATE verdicts SET outcome = 'rent' WHERE case_id = 'z'")
    hashes = "SELECT salt, input_key FROM contents JOIN standing ON id = event_id WHERE id = '{}'"
    traces = [b"Zebedee", *map(str.encode, sql.execute(hashes.format(verdict.id)).fetchone())]
    assert all(each in stored(tmp_path) for each in traces)
    adjudge("ledger", "backup", tmp_path / "monday.db", "--dir", tmp_path)

    with serving(tmp_path, SECRET="s" * 20):
        assert adjudge("ledger", "erase", verdict.id, "--dir", tmp_path).returncode == 2
        done = adjudge("ledger", "erase", verdict.id, "--yes", "--json", "--dir", tmp_path)
        assert not any(each in stored(tmp_path) for each in traces)
    report = json.loads(done.stdout)
    assert (done.returncode, len(report["erased"]), report["models_replaced"]) == (0, 3, ["d"])
    assert any("monday.db" in each for each in report["not_reached"])
    assert not (tmp_path / f".adjudge/models/d/{first.model}.safetensors").exists()
    assert sql.execute("SELECT count(*) FROM outbox").fetchone() == (0,)
    with Adjudge(tmp_path) as judge:
        status = judge.status("d")
        assert status.heads["team"].labels == first.heads["team"].labels - 1
        assert "model_erased" in [each["kind"] for each in status.history]
        assert judge.receipt(verdict.id).state is None
        # A case that it never trained on costs it nothing.
        done = adjudge("ledger", "erase", "y", "--yes", "--json", "--dir", tmp_path)
        assert json.loads(done.stdout)["erased"] == [other.id]
        assert judge.status("d").model == status.model
    assert adjudge("ledger", "verify", "--dir", tmp_path).returncode == 0


@pytest.mark.sqlite
def test_erase_names_what_it_could_not_reach(judge, script, sql, tmp_path):
    first, twin = (judge.decide("ticket", "Zebedee", case_id=n) for n in "12")
    sql.execute("BEGIN")
    sql.execute("SELECT * FROM verdicts").fetchall()
    done = adjudge("ledger", "erase", first.id, "--yes", "--dir", tmp_path)
    assert (done.returncode, "write-ahead log" in done.stdout) == (1, True)
    assert twin.id in done.stdout
    assert judge.receipt(twin.id).state == {"message": "Zebedee"}


def test_retention_spares_labelled_and_queued_cases(tmp_path, script, sql, each_ledger):
    write_decision(tmp_path, TICKET)
    with Adjudge(tmp_path) as judge:
        old = judge.decide("ticket", "Zebedee wrote", case_id="1")
        judge.readback(old.id, "Zebedee is happy")
        labelled = judge.label(judge.decide("ticket", "Labelled").id, {"team": "sales"})
        queued = judge.decide("ticket", {"message": "Queued", "refund": 900})
        time.sleep(2)
        new = judge.decide("ticket", "New")
    write_settings(tmp_path, retention_days=2 / 86_400)
    with Adjudge(tmp_path) as judge:
        kept = [bool(judge.receipt(each.id).state) for each in (old, labelled, queued, new)]
        assert kept == [False, True, True, True]
        assert judge.decide("ticket", "Zebedee wrote", case_id="1").id == old.id
    if each_ledger == "postgres":  # where deleted rows stay on disk until their space is reused
        sql.execute("VACUUM FULL contents")
    assert b"Zebedee" not in stored(tmp_path)
    assert adjudge("ledger", "verify", "--dir", tmp_path).returncode == 0


def test_redacted_fields_reach_rules_and_never_the_ledger(tmp_path, script):
    rule = """  - {when: "state.customer.Card != '4111'", then: reject}\noutcome"""
    decision = TICKET.replace("state: [subject, message]", "redact: email").replace("outcome", rule)
    write_decision(tmp_path, decision)
    write_settings(tmp_path, redact=["customer.card"])
    state = {"message": "Hi", "customer": {"Card": "4111"}, "cc": [{"email": "zeb@example.org"}]}
    with Adjudge(tmp_path) as judge:
        verdict = judge.decide("ticket", state, case_id="1", facts={"email": "zeb@example.org"})
        assert verdict.outcome == "billing"
        assert script.asked[0].state == judge.receipt(verdict.id).state != state
        assert judge.label(verdict.id, {"team": "sales"}).outcome == "sales"
        assert (
            judge.decide("ticket", state | {"customer": {"Card": "[redacted]"}}).outcome == "reject"
        )
        judge.readback(verdict.id, {"email": "zeb@example.org"})
        judge.add_labels("ticket", [LabelledCase(input=state, expected={"team": "sales"})])
        judge.ask({"customer": {"card": "4111"}}, {"legal": {"type": "noul", "instructions": "?"}})
    assert not any(each in stored(tmp_path) for each in (b'"4111"', b"zeb@"))


def test_what_models_read_can_be_redacted_only_without_a_certificate(tmp_path, script):
    write_decision(tmp_path, f"{TICKET}redact: [message]")
    with Adjudge(tmp_path) as judge:
        verdict = judge.label(judge.decide("ticket", "Zebedee").id, {"team": "sales"})
        assert (script.asked[0].state, verdict.state) == (
            {"message": "Zebedee"},
            {"message": "[redacted]"},
        )
        assert judge.learn("ticket").heads == {}
        write_decision(
            tmp_path, f"{TICKET.replace('min_probability', 'max_error')}redact: [message]"
        )
        with pytest.raises(ConfigError, match="nothing could be certified"):
            judge.decide("ticket", "Hi")


def test_erase_spares_another_case_that_only_redaction_made_alike(tmp_path, script):
    write_decision(tmp_path, f"{TICKET}redact: email")
    with Adjudge(tmp_path) as judge:
        one, copy, other = (judge.decide("ticket", {"message": "Hi", "email": e}) for e in "aab")
        assert other.id in adjudge("ledger", "erase", one.id, "--yes", "--dir", tmp_path).stdout
        assert [bool(judge.receipt(each.id).state) for each in (copy, other)] == [False, True]


def test_a_reason_never_quotes_the_state(tmp_path, script):
    write_decision(tmp_path, TICKET.replace("state.refund > 500", "state.limits[state.refund] > 5"))
    with Adjudge(tmp_path) as judge:
        verdict = judge.decide("ticket", {"message": "Hi", "limits": {}, "refund": "Zebedee"})
    assert verdict.reason.endswith("a field is missing.")
