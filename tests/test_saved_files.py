"""Cells, sheets and YAML as people and their programs save them."""

import json
from datetime import date, datetime, timedelta

import openpyxl
import polars as pl
import pytest
from conftest import TICKET, write_decision

from adjudge import ConfigError, InvalidInput
from adjudge.casefiles.cases import as_case, columns_of, without_labels
from adjudge.casefiles.reading import read_cases
from adjudge.project import Project

RULES = (
    '  - {when: "state.seats == 0", then: reject}\n  - {when: "state.zip == \'7\'", then: reject}\n'
)


@pytest.fixture
def rows(tmp_path):
    write_decision(tmp_path, TICKET.replace("outcome: team", f"{RULES}outcome: team"))
    columns = columns_of(Project(tmp_path).decision("ticket"), [])

    def read(name, text=None):
        if text is not None:
            (tmp_path / name).write_text(text, "utf-8")
        return list(read_cases(tmp_path / name, columns))

    return read


def save(path, **sheets):
    book = openpyxl.Workbook()
    book.remove(book.active)
    for title, lines in sheets.items():
        sheet = book.create_sheet(title)
        for line in lines:
            sheet.append(line)
    book.save(path)
    return book


@pytest.mark.parametrize(
    ("column", "cell", "value"),
    [
        *(("refund", cell, 1250.75) for cell in ("1,250.75", "1.250,75", "1\xa0250,75", "1250,75")),
        ("refund", "1'250'000", 1_250_000),
        ("refund", "1.25E+01", 12.5),
        ("refund", "0E+00", 0),
        ("refund", "\uff11\uff12\uff0e\uff15", 12.5),
        ("refund", "\u22123", -3),
        ("refund", "2,500", "2,500"),
        ("note", "1,250.75", 1250.75),
        *(
            ("note", cell, cell)
            for cell in ("1,2", "192.168.100.200", "555 123 456", "12E4", "yes")
        ),
        ("note", "1.23457E+17", "1.23457E+17"),
        ("note", "a\xa0cafe\u0301", "a café"),
        *(("blocked", cell, True) for cell in ("TRUE", "Yes", "1")),
        ("blocked", "no", False),
    ],
)
def test_a_cell_is_read_as_its_rule_needs_it(rows, column, cell, value):
    (row,) = rows("a.csv", f'message,{column}\nHi,"{cell}"\n')
    assert row.state[column] == value
    assert isinstance(row.state[column], bool) == isinstance(value, bool)


def test_a_point_is_in_doubt_wherever_commas_may_be_decimal(rows, tmp_path):
    assert rows("a.tsv", "message\trefund\nHi\t2.500\n")[0].state["refund"] == 2.5
    assert rows("a.tsv", "message\trefund\nHi\t2.500\nHo\t12,5\n")[0].state["refund"] == "2.500"
    save(tmp_path / "a.xlsx", Cases=[["message", "refund"], ["Hi", "2.500"], ["Ho", 2.125]])
    assert [row.state["refund"] for row in rows("a.xlsx")] == ["2.500", 2.125]


def test_text_that_a_rule_would_find_merely_unequal_is_an_error(rows):
    good, bad = rows("a.csv", "message,seats\nHi,0\nHo,none\n")
    assert (good.error, "'seats' must be a plain number" in bad.error) == (None, True)


def test_what_surrounds_the_cases_is_not_decided(rows):
    notes = "Team,Support\n" + "".join(f"Note {n},x\n" for n in range(5))
    header = "id,message,refund\n"
    body = ",,-\n1,Hi,2\n---,---,---\n" + header + "2,Total,3\nTotal,,5\n"
    *cases, total = rows("a.csv", notes + header + body)
    assert [(row.id, row.error) for row in cases] == [("1", None), ("2", None)]
    assert (total.line, "looks like a total" in total.error) == (13, True)


def test_a_case_that_says_a_fields_name_is_not_the_header(rows):
    assert len(rows("a.csv", "Body,Channel\nHi,message\nHo,phone\n")) == 2
    for notes in ("Exported,today\n\n", "Exported:,today\n"):
        assert [row.state for row in rows("a.csv", f"{notes}Body,team\nHi,sales\n")] == ["Hi"]


def test_a_workbook_with_a_cover_formats_errors_and_formulas(rows, tmp_path):
    header = ["id", "message", "refund", "opened", "zip"]
    cases = [[7, "a_x000D_\nb", "#DIV/0!", datetime(2024, 3, 14), 7], [8, "Hi", "=400*2"]]
    book = save(
        tmp_path / "a.xlsx", Old=[header], Cover=[["Read me"]], Cases=[["May"], header, *cases]
    )
    book["Old"].sheet_state, book.active = "hidden", 1
    book["Cases"]["A3"].number_format = "000"
    book.save(tmp_path / "a.xlsx")
    first, second = rows("a.xlsx")
    assert (first.line, first.id, first.error) == (3, "007", None)
    assert first.state == {
        "message": "a\nb",
        "refund": "#DIV/0!",
        "opened": "2024-03-14",
        "zip": "7",
    }
    assert "formula has no saved result" in second.error


def test_parquet_as_dataframes_write_it(rows, tmp_path):
    columns = {"id": [7.0], "message": ["id"], "note": [float("nan")], "__index_level_0__": [0]}
    columns |= {"wait": [timedelta(hours=1)], "order": [{"on": date(2024, 1, 2)}], "legal": [True]}
    frame = pl.DataFrame(columns | {"refund": pl.Series([12.1], dtype=pl.Float32)})
    frame.write_parquet(tmp_path / "a.parquet")
    case = as_case(*rows("a.parquet"))
    state = {"message": "id", "wait": "1:00:00", "order": {"on": "2024-01-02"}, "refund": 12.1}
    assert (case.case_id, case.input, case.expected) == ("7", state, {"legal": True})
    (tmp_path / "a.parquet").write_bytes((tmp_path / "a.parquet").read_bytes()[:-9])
    with pytest.raises(InvalidInput, match="Cannot read"):
        rows("a.parquet")


@pytest.mark.parametrize(
    "line",
    [
        {"ID": 7.0, "state": {"message": "cafe\u0301"}, "expected": {"Team": "sales"}},
        {"id": 7, "state": {"message": "café"}, "team": "sales"},
        {"id": 7, "message": "café", "expected": {"team": "sales"}},
    ],
)
@pytest.mark.parametrize("name", ["a.jsonl", "a.parquet"])
def test_labels_are_found_and_never_left_in_the_state(rows, tmp_path, line, name):
    (tmp_path / "a.jsonl").write_text(json.dumps(line))
    pl.DataFrame([line]).write_parquet(tmp_path / "a.parquet")
    case = as_case(*rows(name))
    assert (case.case_id, case.input) == ("7", {"message": "café"})
    assert case.expected == {"team": "sales"}


def test_a_malformed_label_matters_only_where_labels_are_read(rows):
    (row,) = rows("a.jsonl", '{"state": "Hi", "expected": {"team": ["a"]}}')
    assert "label for 'team' must be text" in str(as_case(row))
    assert without_labels(row).input == "Hi"


@pytest.mark.parametrize(
    ("typed", "saved", "cause"),
    [
        ("requires: ", "requires:\xa0", "line 2 has a no-break space"),
        ("sales: ", "sales:\xa0", r"yaml:8: .* has a no-break space"),
        ("Payments and", "Payments, bills and", r"yaml:8: 'bills and refunds' reads as a key"),
    ],
)
def test_yaml_that_does_not_say_what_it_seems_to(tmp_path, typed, saved, cause):
    write_decision(tmp_path, TICKET.replace(typed, saved))
    with pytest.raises(ConfigError, match=cause):
        Project(tmp_path).decision("ticket")
