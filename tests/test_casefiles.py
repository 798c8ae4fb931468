import csv

import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from adjudge import InvalidInput
from adjudge.casefiles.reading import Columns, read_cases

COLUMNS = Columns(questions=["team"], fields=["message", "refund"])
CLEAN = "id,message,refund,team\n007,Café au lait,12.5,billing\n8,Hello,,\n"
EXPECTED = [
    ("007", {"message": "Café au lait", "refund": 12.5}, {"team": "billing"}),
    ("8", {"message": "Hello"}, {}),
]


def read(path, text=None, encoding="utf-8"):
    if text is not None:
        path.write_bytes(text.encode(encoding))
    return [row.error or (row.id, row.state, row.labels) for row in read_cases(path, COLUMNS)]


@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        "\ufeff" + CLEAN.replace("\n", "\r\n"),
        CLEAN.replace(",", ";").replace(".", ","),
        CLEAN.replace(",", "\t"),
        CLEAN.replace("id,", "Case ID,").replace("é", "e\u0301"),
        "sep=;\n" + CLEAN.replace(",", ";"),
        "Tickets for May,,,\n,,,\n" + CLEAN + ",,,\n\n",
        "Tickets for May\n" + CLEAN.replace(",", ";"),
        CLEAN.replace("id,message,refund,team", "ID, Message ,REFUND,Team"),
    ],
)
def test_a_csv_as_people_save_it(text, tmp_path):
    assert read(tmp_path / "cases.csv", text) == EXPECTED


def test_spreadsheets_parquet_and_json_lines(tmp_path):
    frame = pl.read_csv(CLEAN.encode(), schema_overrides={"id": pl.String})
    frame.write_excel(tmp_path / "cases.xlsx")
    frame.write_parquet(tmp_path / "cases.parquet")
    frame.write_ndjson(tmp_path / "cases.jsonl")
    for suffix in ("xlsx", "parquet", "jsonl"):
        assert read(tmp_path / f"cases.{suffix}") == EXPECTED


def test_renames_reach_into_json_states_and_must_exist(tmp_path):
    path = tmp_path / "a.jsonl"
    path.write_text('{"state": {"amt": 900}, "facts": {"vip": true}}')
    (row,) = read_cases(path, Columns(renamed={"amt": "refund"}))
    assert (row.state, row.facts) == ({"refund": 900}, {"vip": True})
    with pytest.raises(InvalidInput, match="no column 'amtt'"):
        list(read_cases(path, Columns(renamed={"amtt": "refund"})))


def test_one_column_is_the_text(tmp_path):
    assert read(tmp_path / "a.csv", "Body,team\n42,sales\n") == [(None, "42", {"team": "sales"})]


def test_a_number_that_reads_two_ways_stays_text(tmp_path):
    ((_, state, _),) = read(tmp_path / "a.csv", "message;refund\nHi;1.200\n")
    assert state["refund"] == "1.200"


def test_a_row_that_would_be_misread_is_an_error(tmp_path):
    assert "more cells" in read(tmp_path / "a.csv", "id,message\n1,Hi, there\n2,b\n")[0]
    assert "more cells" in read(tmp_path / "a.csv", "id,message,\n1,Hi, there\n")[0]
    assert "inside `state`" in read(tmp_path / "a.jsonl", '{"state": "Hi", "refund": 900}')[0]


@pytest.mark.parametrize(
    ("name", "text", "encoding", "cause"),
    [
        ("a.csv", CLEAN, "cp1252", "not UTF-8"),
        ("a.csv", CLEAN + '9,"open\n10,b\n', "utf-8", "a.csv:4: .*quotes"),
        ("a.csv", "id,Message,message\n", "utf-8", "two columns"),
        ("a.csv", "", "utf-8", "empty"),
        ("a.json", '[{"state": "a"}]', "utf-8", "JSON array"),
        ("a.xlsx", CLEAN, "utf-8", "Cannot read"),
        ("a.doc", CLEAN, "utf-8", "ends in one of"),
    ],
)
def test_a_file_that_cannot_be_read_names_the_cause(name, text, encoding, cause, tmp_path):
    with pytest.raises(InvalidInput, match=cause):
        read(tmp_path / name, text, encoding)


texts = st.text("ab ,;\t\"'\né", min_size=1).map(lambda text: f"x{text}x")


@given(st.lists(st.tuples(texts, texts), min_size=1, max_size=5), st.sampled_from(",;\t"))
def test_any_text_survives_any_separator(tmp_path_factory, rows, delimiter):
    path = tmp_path_factory.mktemp("table") / "cases.csv"
    with path.open("w", newline="", encoding="utf-8") as file:
        csv.writer(file, delimiter=delimiter).writerows([("message", "note"), *rows])
    assert [tuple(state.values()) for _, state, _ in read(path)] == rows
