import csv
import json
import socket
import subprocess
import sys

import pytest
from conftest import TICKET, adjudge, write_decision


def test_help_imports_no_model_runtime():
    command = [sys.executable, "-X", "importtime", "-m", "adjudge", "--help"]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    imported = {line.split("|")[-1].strip().split(".")[0] for line in done.stderr.splitlines()}
    heavy = {"numpy", "onnx", "onnxruntime", "openvino", "tokenizers", "pydantic", "sqlalchemy"}
    assert "typer" in imported and not heavy & imported


def test_from_init_to_the_ledger(tmp_path):
    def run(*arguments):
        done = adjudge(*arguments, cwd=tmp_path)
        assert done.returncode == 0, done.stderr
        return done.stdout

    assert "Created decisions/ticket.yaml" in run("init")
    assert json.loads(run("init", "--json")) == {"created": []}
    verdict = json.loads(run("decide", "ticket", "I was billed twice", "--case-id", "1", "--json"))
    assert verdict["outcome"] == "billing"
    assert "Rule 1" in run("decide", "ticket", '{"message": "\\u001b[2J", "refund": 900}')
    waiting = json.loads(run("ledger", "list", "--queued", "--json"))
    (queued,) = [each for each in waiting if not each["audit"]]  # the first may be drawn by chance
    assert verdict["id"] in run("ledger", "list")
    assert "\x1b" not in run("ledger", "show", queued["id"])
    assert json.loads(run("doctor", "--json"))["ok"]


def test_ask_needs_no_files(tmp_path):
    done = adjudge("ask", "-", "--options", "billing, sales", cwd=tmp_path, input="Billed twice")
    assert done.stdout.splitlines()[0] == "billing"
    asking = ["--yes-no", "Is the customer pleased?", "--json"]
    done = adjudge("ask", "Superb, I'd order again", *asking, cwd=tmp_path)
    assert json.loads(done.stdout)["noul"] > 0.8


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["ask", "a"], "one of --options"),
        (["ask", "a", "--options", ","], "at least 1 item"),
        (["decide", "ticket"], "either TEXT"),
        (["decide", "nope", "a"], "no decision 'nope'"),
        (["decide", "ticket", '{"message": "a", "refund": 900'], "Invalid JSON"),
        (["decide", "ticket", "a\udcff"], "surrogate"),
        (["decide", "broken", "a"], "broken.yaml:1: unknown key 'ownr'"),
        (["decide", "ticket", "--input", "no.csv", "--output", "o.csv"], "Cannot read no.csv"),
        (["decide", "ticket", "--input", "a.csv", "--output", "a.csv"], "overwrite"),
        (["serve", "--port", "0"], "broken.yaml:1"),
        (["ledger", "show", "1"], "no verdict '1'"),
        (["init", "--recipe", "nope"], "no recipe"),
    ],
)
def test_bad_input_exits_2_and_names_the_cause(arguments, cause, tmp_path):
    write_decision(tmp_path, TICKET)
    write_decision(tmp_path, TICKET.replace("owner", "ownr"), "broken")
    done = adjudge(*arguments, cwd=tmp_path)
    assert (done.returncode, cause in done.stderr) == (2, True), done.stderr
    assert "Traceback" not in done.stderr


def test_doctor_fails_on_a_broken_decision(tmp_path):
    write_decision(tmp_path, TICKET.replace("> 500", ">"))
    done = adjudge("doctor", env={"ADJUDGE_DIR": str(tmp_path)})
    assert (done.returncode, "ticket.yaml:11" in done.stdout) == (1, True)


def test_a_port_in_use_is_explained(tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        done = adjudge("serve", "--port", taken.getsockname()[1], cwd=tmp_path)
    assert (done.returncode, "another --host or --port" in done.stderr) == (2, True)


def test_a_file_gets_a_verdict_per_row_and_a_bad_row_loses_nothing(tmp_path):
    write_decision(tmp_path, TICKET)
    rows = ['{"id": "a", "state": "I was billed twice"}', "{oops", '{"id": 7, "state": {"x": 1}}']
    (tmp_path / "in.jsonl").write_text("\n".join(rows))
    done = adjudge("decide", "ticket", "--input", "in.jsonl", "--output", "out.jsonl", cwd=tmp_path)
    assert (done.returncode, "in.jsonl:2: Invalid JSON" in done.stderr) == (2, True)
    first, bad, last = map(json.loads, (tmp_path / "out.jsonl").read_text().splitlines())
    assert (first["case_id"], first["chosen"], bad["line"]) == ("a", "billing", 2)
    assert (last["case_id"], last["outcome"], last["queued"]) == ("7", "needs_evidence", False)


def test_a_table_keeps_its_columns_and_its_text_stays_text(tmp_path):
    write_decision(tmp_path, TICKET)
    (tmp_path / "in.csv").write_text('ID,Body,Refund\n007,"=1+1, said ""she""",900\n')
    arguments = ["--input", "in.csv", "--output", "out.csv", "--map", "body=message", "--queue"]
    done = adjudge("decide", "ticket", *arguments, "--json", cwd=tmp_path)
    assert json.loads(done.stdout) == {"decided": 1, "accepted": 0, "queued": 1, "refused": 0}
    (row,) = csv.DictReader((tmp_path / "out.csv").read_text("utf-8-sig").splitlines())
    assert (row["ID"], row["Body"], row["outcome"]) == ("007", '\'=1+1, said "she"', "needs_review")
    assert row["reason"].startswith("Rule 1 matched")
