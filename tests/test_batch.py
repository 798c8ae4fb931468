"""Deciding a file: its formats, its bad rows, and resuming after a kill."""

import csv
import gc
import json
import os
import pty
import subprocess
import sys
from contextlib import suppress
from datetime import date
from decimal import Decimal
from unittest.mock import Mock

import openpyxl
import polars as pl
import pytest
from conftest import TICKET, adjudge, write_decision

from adjudge import Adjudge, InvalidInput
from adjudge.backlog import running
from adjudge.backlog.running import FEWEST_ROWS, Job, in_process
from adjudge.casefiles import sheets
from adjudge.casefiles.reading import Columns, Row, read_cases
from adjudge.casefiles.writing import writer
from adjudge.cli.files import import_file, sample_file
from adjudge.cli.output import opened
from adjudge.records import Verdict

RULED = """\
owner: me
requires: [message]
questions: {fair: {type: noul, instructions: "Is it fair?"}}
rules:
  - {when: "state.refund > 500", then: needs_review}
  - {when: "state.refund >= 0", then: pay}
"""
ROWS = 3 * FEWEST_ROWS + 8

# Runs the command, and kills it just before or after the nth call of a function.
KILLED = """
import os, pkgutil, sys
from adjudge.cli import run

path, when, nth = sys.argv.pop(1), sys.argv.pop(1), int(sys.argv.pop(1))
owner, name = pkgutil.resolve_name(path.rpartition(".")[0]), path.rpartition(".")[2]
real, calls = getattr(owner, name), []

def dying(*arguments, **options):
    calls.append(1)
    if len(calls) < nth or when == "after":
        found = real(*arguments, **options)
    if len(calls) == nth:
        os.kill(os.getpid(), 9)
    return found

setattr(owner, name, dying)
run()
"""


@pytest.fixture
def folder(tmp_path):
    write_decision(tmp_path, RULED)
    return tmp_path


def backlog(folder, count=ROWS):
    """No row has an id, some are alike, and the fourth is bad."""
    rows = [f"Order {n // 2},{n // 2 * 7 % 600}" for n in range(count)]
    rows[3] += ",stray"
    (folder / "in.csv").write_text("\n".join(["message,refund", *rows]))


def decide(folder, source="in.csv", output="out.csv", engine=in_process, watcher=None, **options):
    with opened(folder) as space:
        job = Job("ticket", folder / source, folder / output, **options)
        return running.run(space, job, watcher or Mock(), engine)


def stopping(after):
    def engine(*arguments):
        for number, each in enumerate(in_process(*arguments)):
            if number == after:
                raise KeyboardInterrupt
            yield each

    return engine


def interrupt(folder, after=1):
    with pytest.raises(KeyboardInterrupt):
        decide(folder, engine=stopping(after))


def written(path):
    return list(csv.DictReader(path.read_text("utf-8-sig").splitlines()))


def recorded_ids(folder):
    with Adjudge(folder) as judge:
        return sorted(each.id for each in judge.verdicts(limit=1000))


def assert_each_row_was_decided_once(folder):
    rows = written(folder / "out.csv")
    assert [row["message"] for row in rows] == [f"Order {n // 2}" for n in range(ROWS)]
    assert [n for n, row in enumerate(rows) if row["error"]] == [3]
    del rows[3]
    assert all((row["outcome"] == "pay") == (int(row["refund"]) <= 500) for row in rows)
    assert sorted(row["verdict_id"] for row in rows) == recorded_ids(folder)
    assert not list(folder.glob(".adjudge/batches/*.jsonl")) + list(folder.glob(".out*"))


@pytest.mark.parametrize(
    ("function", "when", "call", "resumed"),
    [
        ("adjudge.backlog.journal.Journal.add", "after", 3, FEWEST_ROWS),  # not yet committed
        ("adjudge.backlog.running.conclude", "after", 2, 2 * FEWEST_ROWS),  # not yet written
        ("adjudge.casefiles.writing._put_in_place", "before", 1, ROWS),
        ("adjudge.casefiles.writing._put_in_place", "after", 1, ROWS),
    ],
)
def test_a_killed_run_resumes_and_decides_no_row_twice(folder, function, when, call, resumed):
    backlog(folder)
    command = ["decide", "ticket", "--input", "in.csv", "--output", "out.csv"]
    killer = [sys.executable, "-c", KILLED, function, when, str(call)]
    assert subprocess.run([*killer, *command], cwd=folder, capture_output=True).returncode == -9
    counts = decide(folder)
    assert (counts["decided"], counts["refused"], counts["resumed"]) == (ROWS - 1, 1, resumed)
    assert_each_row_was_decided_once(folder)


@pytest.mark.parametrize("tail", [b'[{"id": "0', b"\0\0\0\n"])
@pytest.mark.usefixtures("each_ledger")
def test_a_torn_batch_is_dropped_however_often_the_run_stops(folder, tail):
    backlog(folder)
    for _ in range(2):
        interrupt(folder)
        (journal,) = folder.glob(".adjudge/batches/*.jsonl")
        journal.write_bytes(journal.read_bytes() + tail)
    assert not (folder / "out.csv").exists()
    assert decide(folder)["resumed"] == 2 * FEWEST_ROWS
    assert_each_row_was_decided_once(folder)


def test_progress_that_this_ledger_knows_nothing_of_is_not_trusted(folder, tmp_path_factory):
    other = tmp_path_factory.mktemp("other")
    backlog(folder)
    interrupt(folder)
    write_decision(other, RULED)
    (other / ".adjudge").mkdir()
    (folder / ".adjudge/batches").rename(other / ".adjudge/batches")
    with opened(other) as space:
        counts = running.run(space, Job("ticket", folder / "in.csv", folder / "out.csv"), Mock())
    assert ("resumed" in counts, len(recorded_ids(other))) == (False, ROWS - 1)


def test_a_changed_input_or_option_is_not_resumed(folder):
    backlog(folder)
    interrupt(folder)
    with pytest.raises(InvalidInput, match="--queue has changed"):
        decide(folder, queue=True)
    source = folder / "in.csv"
    before = source.stat()
    source.write_text(source.read_text().replace("Order 0,", "Other 0,"))
    os.utime(source, ns=(before.st_atime_ns, before.st_mtime_ns))
    with pytest.raises(InvalidInput, match=r"the input has changed.*--restart"):
        decide(folder)
    assert "resumed" not in decide(folder, restart=True)
    assert written(folder / "out.csv")[0]["message"] == "Other 0"


def test_an_input_that_changes_under_a_run_stops_it(folder):
    backlog(folder)
    watcher = Mock(advanced=lambda *_, **__: backlog(folder, 5))
    with pytest.raises(InvalidInput, match="changed while"):
        decide(folder, watcher=watcher)
    assert len(recorded_ids(folder)) == FEWEST_ROWS - 1


def test_two_runs_cannot_write_one_output(folder):
    def again(*_, **__):
        with pytest.raises(InvalidInput, match="Another run"):
            decide(folder)

    backlog(folder)
    decide(folder, watcher=Mock(advanced=again))
    assert_each_row_was_decided_once(folder)


@pytest.mark.skipif(not os.access("/dev/full", os.W_OK), reason="needs /dev/full")
def test_a_full_disk_is_explained_and_loses_nothing(folder):
    backlog(folder)
    (folder / ".out.csv.partial").symlink_to("/dev/full")
    with pytest.raises(InvalidInput, match=r"Cannot write .*out\.csv: No space"):
        decide(folder)
    assert decide(folder)["resumed"]
    assert_each_row_was_decided_once(folder)


def test_rows_with_ids_reach_the_model_once_and_a_bad_label_is_no_matter(tmp_path, script):
    write_decision(tmp_path, TICKET)
    labels = [{"team": ["a", "b"]}, "billing", {"team": 1.5}]
    rows = [{"id": n, "state": f"Case {n}", "expected": each} for n, each in enumerate(labels)]
    (tmp_path / "in.jsonl").write_text("\n".join(map(json.dumps, rows)))
    for output in ("one.jsonl", "two.jsonl"):
        assert decide(tmp_path, "in.jsonl", output)["accepted"] == 3
    assert len(script.asked) == 3
    assert (tmp_path / "one.jsonl").read_text() == (tmp_path / "two.jsonl").read_text()


TEXTS = ["=1+1", "{=A1}", "http://a.example", "#N/A", "<r>&</r>", "a\x1bb", "0012", "TRUE"]


@pytest.mark.parametrize("source", ["in.csv", "in.jsonl", "in.xlsx", "in.parquet"])
def test_xlsx_and_parquet_keep_the_columns_and_hold_no_formula(folder, source):
    given = [
        {"ID": f"00{n}", "message": text, "refund": 12.5, "Outcome": "x"}
        for n, text in enumerate(TEXTS)
    ]
    if source == "in.csv":  # our own would guard the formula with an apostrophe
        pl.DataFrame(given).write_csv(folder / source)
    else:
        with writer(folder / source, list(given[0])) as write:
            for row in given:
                write(row)
    refund = "12.5" if source == "in.csv" else 12.5
    wanted = [(f"00{n}", text, refund, "x", "pay", True) for n, text in enumerate(TEXTS)]
    header = (*given[0], "verdict_outcome", "accepted")
    decide(folder, source, "out.parquet")
    assert pl.read_parquet(folder / "out.parquet").select(header).rows() == wanted
    decide(folder, source, "out.xlsx")
    rows = [tuple(cells[:6]) for sheet in sheets.read(folder / "out.xlsx") for _, cells in sheet]
    assert rows == [header, *wanted]
    sheet = openpyxl.load_workbook(folder / "out.xlsx").active
    assert {(cell.data_type, cell.hyperlink) for cell in sheet["B"]} == {("s", None)}
    assert not list(folder.glob(".out*"))


def test_parquet_keeps_its_types_and_a_semicolon_file_its_separator(folder):
    columns = {"message": ["Hi"], "refund": [Decimal("1.50")], "day": [date(2024, 1, 2)]}
    frame = pl.DataFrame(columns | {"tags": [["a"]], "n": pl.Series([None], dtype=pl.Int8)})
    frame.write_parquet(folder / "in.parquet")
    decide(folder, "in.parquet", "out.parquet")
    kept = pl.read_parquet(folder / "out.parquet").select(frame.columns)
    assert (kept.schema, kept.rows()) == (frame.schema, frame.rows())
    (folder / "in.csv").write_text("message;refund\nHi;12,5\n")
    decide(folder)
    assert (folder / "out.csv").read_text("utf-8").splitlines()[1].startswith("Hi;12,5;pay;")


@pytest.mark.parametrize("name", ["audits.xlsx", "audits.parquet"])
def test_audits_can_be_answered_in_xlsx_or_parquet(judge, script, tmp_path, name):
    (tmp_path / "in.csv").write_text("id,message\n007,=Hi\n")
    sample_file(judge, "ticket", tmp_path / "in.csv", tmp_path / name, [], 1)
    (row,) = read_cases(tmp_path / name, Columns())
    assert (row.id, row.cells["message"], row.cells["team"]) == ("007", "=Hi", None)
    with writer(tmp_path / name, list(row.cells)) as write:
        write(row.cells | {"team": "Sales", "legal": False})
    assert import_file(judge, "ticket", tmp_path / name, [], random_sample=False).audits_answered


def test_what_a_sheet_cannot_hold_is_refused_before_anything_is_decided(folder, monkeypatch):
    (folder / "in.csv").write_text(f"message,refund\nHi,1\n{'a' * 32_768},1\n")
    with pytest.raises(InvalidInput, match=r"in\.csv:3: 'message' is longer"):
        decide(folder, output="out.xlsx")
    monkeypatch.setattr(sheets, "MAX_ROWS", 1)
    with pytest.raises(InvalidInput, match="at most 1 rows"):
        decide(folder, output="out.xlsx")
    assert recorded_ids(folder) == []


@pytest.mark.parametrize("suffix", ["csv", "jsonl"])
def test_no_row_is_kept_once_it_is_written(folder, suffix):
    def count_held(*_, **__):
        held.append(sum(type(each) in (Row, Verdict) for each in gc.get_objects()))

    held = []
    with writer(folder / f"in.{suffix}", ["message", "refund"]) as write:
        for _ in range(5 * FEWEST_ROWS):
            write({"message": "Hi", "refund": 1})
    gc.collect()
    decide(folder, f"in.{suffix}", f"out.{suffix}", watcher=Mock(advanced=count_held))
    assert len(held) == 5 and held[-1] <= held[1]


def test_only_a_terminal_gets_a_bar_and_an_absent_column_is_named(folder):
    (folder / "in.csv").write_text("message,amount\nHi,1\nHo,2\n")
    command = ["decide", "ticket", "--input", "in.csv", "--output", "out.csv"]
    (warning,) = adjudge(*command, cwd=folder).stderr.splitlines()
    assert "in.csv has no 'refund'" in warning
    screen, terminal = pty.openpty()
    options = {"cwd": folder, "stderr": terminal, "env": os.environ | {"TERM": "xterm"}}
    with subprocess.Popen([sys.executable, "-m", "adjudge", *command], **options):
        os.close(terminal)
        shown = b""
        with suppress(OSError):  # how Linux says that the other end has closed
            while more := os.read(screen, 4096):
                shown += more
    os.close(screen)
    assert b"Deciding" in shown and b"2/2" in shown
