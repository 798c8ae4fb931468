"""What only a shared ledger does. The ledger's other tests run on PostgreSQL too."""

import json
import random
import shutil
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import psycopg
import pytest
from conftest import (
    ADMIN,
    ADMIN_KEY,
    TICKET,
    adjudge,
    eventually,
    labelled,
    serving,
    write_decision,
    write_settings,
)
from hypothesis import given
from hypothesis import strategies as st
from postgres import Cluster
from tickets import tickets

from adjudge import Adjudge, Case, ConfigError, InvalidInput, Lab, LedgerError
from adjudge.embedded import erasing, training
from adjudge.ledger import chain, events, moving, progress, schema
from adjudge.ledger.opening import open_postgres
from adjudge.ledger.sqlite import Sqlite

TEAMS = "questions: {team: {type: choice, criteria: [repairs, rent, tenancy, neighbours]}}"
LEARNS = f"owner: me\naudit_rate: 0\n{TEAMS}\n"


def project(folder, url, text=TICKET):
    write_decision(folder, text)
    write_settings(folder, ledger=url)
    return folder


def verified(url):
    with closing(open_postgres(url)) as database:
        chain.seal(database)
        return chain.verify(database)


def acts_alone(judge):
    verdicts = judge.decide_many("ticket", [Case(input=m) for m, _ in tickets()[:20]])
    return any(each.certified and each.model == "learned" for each in verdicts)


def test_two_servers_share_one_chain_and_one_verdict_for_each_case(tmp_path, postgres):
    folders = [project(tmp_path / name, postgres) for name in "ab"]
    with serving(folders[0]) as one, serving(folders[1]) as other, ThreadPoolExecutor(8) as pool:

        def decide(number):
            case = {"input": {"message": "Hi", "blocked": True}, "case_id": number // 4}
            reply = (one, other)[number % 2].post("/decide", json={"decision": "ticket", **case})
            return reply.json()["case_id"], reply.json()["id"]

        assert len(set(pool.map(decide, range(200)))) == 50
        with Adjudge(url=other.url, admin_key=ADMIN_KEY) as judge:
            assert judge.status("ticket").verdicts == 50
    found = verified(postgres)
    assert (found.ok, found.sealed) == (True, 51)
    assert not list(tmp_path.glob("*/.adjudge/ledger.db"))


def test_models_promotions_and_withdrawals_reach_every_server(tmp_path, postgres):
    text = f"{LEARNS}accept: {{max_error: 0.1}}\n"
    folders = [project(tmp_path / name, postgres, text) for name in "ab"]
    with Adjudge(folders[0]) as one, Adjudge(folders[1]) as other:
        message = tickets()[0][0]
        assert other.decide("ticket", message).model == "local"
        one.add_labels("ticket", labelled(tickets()[:500]), random_sample=True)
        assert one.learn("ticket").certified
        assert acts_alone(other)
        assert not list(tmp_path.glob("*/.adjudge/models"))

        with one._backend.ledger.database.writing() as connection:
            progress.withdraw(connection, "ticket", "a test")
        assert not acts_alone(other)

        write_decision(folders[0], f"{LEARNS}accept: advisory\n")
        with Lab(folders[0]) as lab:
            lab.promote("ticket", overrule="me", why="A test")
        assert "Advisory" in other.decide("ticket", message).reason


def test_one_learner_at_a_time(tmp_path, postgres, monkeypatch):
    fitting, most = [], []

    def learn(run, asked):
        fitting.append(run)
        time.sleep(0.2)
        most.append(len(fitting))
        fitting.remove(run)

    monkeypatch.setattr(training._Run, "learn", learn)
    folders = [project(tmp_path / name, postgres) for name in "ab"]
    with Adjudge(folders[0]) as one, Adjudge(folders[1]) as other, ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda judge: judge.learn("ticket"), [one, other] * 2))
    assert most == [1] * 4


def test_servers_share_the_write_lock_whatever_their_search_path(postgres, monkeypatch):
    monkeypatch.setattr("adjudge.ledger.database.LOCK_WAIT_SECONDS", 0.2)
    with psycopg.connect(postgres) as editor:
        editor.execute("CREATE SCHEMA first")
    with (
        closing(open_postgres(postgres)) as one,
        closing(open_postgres(f"{postgres}?options=-csearch_path%3Dfirst,public")) as other,
        one.writing(),
        pytest.raises(LedgerError, match="locked"),
    ):
        other.check()


def test_a_server_with_a_wrong_clock_goes_by_the_ledgers(tmp_path, postgres, script, monkeypatch):
    with Adjudge(project(tmp_path, postgres)) as judge:
        first = judge.decide("ticket", "a")
        monkeypatch.setattr(events, "_last_tick", 0)
        monkeypatch.setattr(events, "_clock_error", -3_600_000_000)
        second = judge.decide("ticket", "b")
    assert (first.id < second.id, first.ts <= second.ts) == (True, True)


def test_a_restarted_database_gives_a_clear_error_then_recovers(tmp_path, cluster):
    case = {"decision": "ticket", "input": {"message": "Hi", "blocked": True}}
    with closing(Cluster()) as own:
        url = own.new_database()
        secret = url.replace("adjudge@", "adjudge:hunter2@")
        with serving(project(tmp_path, secret)) as client:
            replies, stop = [], threading.Event()

            def keep_deciding():
                while not stop.is_set():
                    replies.append(client.post("/decide", json=case | {"case_id": len(replies)}))

            caller = threading.Thread(target=keep_deciding)
            caller.start()
            try:
                eventually(lambda: len(replies) > 20)
                own.crash()
                eventually(lambda: replies[-1].status_code != 200)
                metrics = client.get("/metrics", headers=ADMIN).text
                own.start()
                eventually(lambda: replies[-1].status_code == 200)
            finally:
                stop.set()
                caller.join()
        assert "adjudge_ledger_up 0" in metrics and 'route="/decide",status="503"' in metrics
        refusals = [each for each in replies if each.status_code != 200]
        assert {each.status_code for each in refusals} == {503}
        assert all("Cannot use the ledger" in e.text and "hunter2" not in e.text for e in refusals)
        with psycopg.connect(url) as editor:
            stored = {id for (id,) in editor.execute("SELECT id FROM verdicts")}
        assert {each.json()["id"] for each in replies if each.status_code == 200} <= stored
        assert verified(url).ok


def rows(database):
    with closing(database), database.snapshot() as connection:
        tables = schema.metadata.tables
        return {name: set(connection.execute(each.select())) for name, each in tables.items()}


def test_a_sqlite_ledger_moves_whole_and_a_backup_brings_it_back(tmp_path, postgres, sql):
    write_decision(tmp_path, f"{LEARNS}accept: {{max_error: 0.1}}\n")
    with Adjudge(tmp_path) as judge:
        judge.add_labels("ticket", labelled(tickets()[:500]), random_sample=True)
        status = judge.learn("ticket")
        odd = judge.decide("ticket", "The boiler \0 leaks \\u0000", case_id="a\0\uffff0")
        odd = judge.label(odd.id, {"team": "repairs"}, note="Seen")
        judge.decide("ticket", "My rent is late", case_id="edited")
    sql.execute("UPDATE verdicts SET outcome = 'tenancy' WHERE case_id = 'edited'")
    write_settings(tmp_path, ledger=postgres)
    with pytest.raises(ConfigError, match="adjudge ledger move"):
        Adjudge(tmp_path)

    moved = adjudge("ledger", "move", "--json", "--dir", tmp_path)
    assert moved.returncode == 0, moved.stderr
    assert json.loads(moved.stdout)["ok"]
    assert rows(open_postgres(postgres)) == rows(Sqlite(tmp_path / ".adjudge/ledger.db"))
    assert adjudge("ledger", "move", "--dir", tmp_path).returncode == 2
    write_settings(tmp_path)
    with Adjudge(tmp_path) as late, pytest.raises(LedgerError, match="moved to PostgreSQL"):
        late.decide("ticket", "Sent to a server that was left running")

    write_settings(tmp_path, ledger=postgres)
    shutil.rmtree(tmp_path / ".adjudge")
    with Adjudge(tmp_path) as judge:
        assert judge.receipt(odd.id) == odd
        assert judge.decide("ticket", odd.state, case_id=odd.case_id).id == odd.id
        assert judge.status("ticket").certificate == status.certificate
        assert acts_alone(judge)
    assert verified(postgres).ok
    assert adjudge("ledger", "backup", tmp_path / "copy.db", "--dir", tmp_path).returncode == 0
    assert rows(Sqlite(tmp_path / "copy.db")) == rows(open_postgres(postgres))


def test_an_interrupted_move_can_be_run_again(judge, tmp_path, cluster, script, monkeypatch):
    file, url, used = tmp_path / ".adjudge/ledger.db", *(cluster.new_database() for _ in "ab")

    def move(to):
        with closing(Sqlite(file)) as source, closing(open_postgres(to)) as target:
            return moving.move(source, target)

    judge.decide("ticket", "Before")
    with monkeypatch.context() as patch, pytest.raises(LedgerError):
        patch.setattr(moving, "_CLOSE", "Cut off, with the copy committed")
        move(url)
    judge.decide("ticket", "Meanwhile")
    with Adjudge(project(tmp_path / "other", used)) as other:
        other.decide("ticket", "Its own")
    with pytest.raises(InvalidInput, match="in use as a ledger"):
        move(used)
    assert move(url).ok
    assert rows(open_postgres(url))["standing"] == rows(Sqlite(file))["standing"]


def test_an_outcome_can_be_longer_than_an_index_entry(tmp_path, postgres, script):
    long = random.Random(0).randbytes(2000).hex()
    text = TICKET.replace("{billing:", f"{{? {long} :")
    with Adjudge(project(tmp_path, postgres, text)) as judge:
        assert judge.decide("ticket", "Hi").outcome == long
        blocked = judge.decide("ticket", {"message": "Hi", "blocked": True})
        assert [each.id for each in judge.verdicts(outcome="reject")] == [blocked.id]
        assert not judge.verdicts(outcome=long[:512])


def test_fits_that_wait_their_turn_leave_connections_for_verdicts(postgres, monkeypatch):
    monkeypatch.setattr("adjudge.ledger.postgres.CONNECTIONS", 1)
    monkeypatch.setattr("adjudge.ledger.database.LOCK_WAIT_SECONDS", 0.5)
    with closing(open_postgres(postgres)) as database, ThreadPoolExecutor(4) as pool:

        def fit(_):
            with database.learning_lock():
                time.sleep(0.1)  # for the others to arrive
                database.check()

        list(pool.map(fit, range(4)))


def test_a_new_ledger_has_the_indexes_that_the_migrations_build(judge, sql, postgres):
    open_postgres(postgres).close()
    made = sql.execute("SELECT name FROM sqlite_master WHERE type = 'index' AND sql IS NOT NULL")
    with psycopg.connect(postgres) as editor:
        found = editor.execute("SELECT indexname FROM pg_indexes").fetchall()
    assert set(made) - set(found) == set()


def test_any_text_is_stored_as_it_is(postgres):
    with closing(open_postgres(postgres)) as database:

        @given(st.text("\0\uffff01\\u\"'%{},\n\U0001f600", max_size=12))
        def check(text):
            with database.snapshot() as connection:
                query = "SELECT %s::text, (%s::text[])[1]"
                assert connection.exec_driver_sql(query, (text, [text])).one() == (text, text)

        check()


def test_an_editor_needs_only_the_view_and_never_edits_a_stale_row(tmp_path, postgres, script):
    with Adjudge(project(tmp_path, postgres)) as judge, psycopg.connect(postgres) as editor:
        judge.decide_many("ticket", [Case(input="Hi", case_id=n) for n in "12"])
        editor.execute("CREATE ROLE clerk; GRANT SELECT, UPDATE ON verdicts TO clerk")
        editor.execute("SET ROLE clerk; SET search_path = pg_catalog")
        editor.execute("UPDATE public.verdicts SET outcome = 'sales' WHERE case_id = '1'")
        with psycopg.connect(postgres) as second, ThreadPoolExecutor(1) as pool:
            edit = "UPDATE verdicts SET outcome = 'technical' WHERE case_id = '1'"
            waiting = pool.submit(second.execute, edit)
            eventually(
                lambda: editor.execute("SELECT 1 FROM pg_locks WHERE NOT granted").fetchone()
            )
            editor.commit()
            with pytest.raises(psycopg.errors.SerializationFailure, match="just changed"):
                waiting.result()
        assert [each.outcome for each in judge.verdicts()] == ["billing", "sales"]
    assert verified(postgres).ok


def test_erase_says_when_an_open_transaction_keeps_the_text(
    tmp_path, postgres, script, monkeypatch
):
    monkeypatch.setattr("adjudge.ledger.database.LOCK_WAIT_SECONDS", 0.3)
    with Adjudge(project(tmp_path, postgres)) as judge, psycopg.connect(postgres) as reader:
        verdict = judge.decide("ticket", "Zebedee")
        reader.execute("SET TRANSACTION ISOLATION LEVEL REPEATABLE READ; SELECT 1")
        done = erasing.erase(judge._backend, [verdict.id], "me", judge.learn)
    assert (done.complete, "open transaction" in done.not_reached[0]) == (False, True)


def test_a_database_that_will_not_do_is_refused_by_name(cluster, postgres):
    with psycopg.connect(postgres) as other:
        other.execute("CREATE TABLE events (name text); CREATE SCHEMA own")
    with pytest.raises(LedgerError, match="another program's table 'events'"):
        open_postgres(postgres)
    assert verified(f"{postgres}?options=-csearch_path%3Down").ok
    with pytest.raises(LedgerError, match="encoding UTF8"):
        open_postgres(cluster.new_database("ENCODING LATIN1 LOCALE 'C'"))
    with pytest.raises(LedgerError, match="does not exist"):
        open_postgres(cluster.url("absent"))
    with pytest.raises(LedgerError, match="not a host's name"):
        open_postgres("postgresql://a..b/d")
    replica = f"{postgres}?options=-csearch_path%3Down%20-cdefault_transaction_read_only%3Don"
    with closing(open_postgres(replica)) as database, pytest.raises(LedgerError, match="read-only"):
        database.check()


@pytest.mark.parametrize(
    "url",
    [
        "mysql://a:hunter2@{}/d",
        "postgresql://a:x@hunter2@{}/d",
        "postgresql://a:%hunter2@{}/d",
        "postgresql://a:hunter2/x@{}/d",
        "postgresql://a:x@127.0.0.1:hunter2@{}/d",
        "postgresql://a:hunter2%ff@{}/d",
        "postgresql://127.0.0.1:hunter2/d",
    ],
)
def test_a_bad_url_never_shows_its_password(url):
    with pytest.raises(ConfigError) as refusal:
        open_postgres(url.format("127.0.0.1:1"))
    assert "hunter2" not in str(refusal.value)
