"""Each `console` block of the manual, such as the ten probes, must print what it shows."""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest
from conftest import ROOT
from manual import WRITTEN, blocks_in, copy_probes, name_of


def steps(page):
    """Each command, with the lines to look for and its exit status."""
    for block in blocks_in(page, "console"):
        for step in re.split(r"^\$ ", block, flags=re.M)[1:]:
            command, *lines = step.splitlines()
            status = re.fullmatch(r"\[exit (\d)]", lines[-1]) if lines else None
            yield (command, lines[:-1], int(status[1])) if status else (command, lines, 0)


def first_missing(wanted, printed):
    """Whole lines, in order, whatever their spacing."""
    rest = (" ".join(line.split()) for line in printed.splitlines())
    for line in wanted:
        pattern = ".*".join(map(re.escape, " ".join(line.split()).split("...")))
        if not any(re.fullmatch(pattern, each) for each in rest):
            return line
    return None


def test_a_line_must_be_there_whole_and_in_order():
    assert first_missing(["a  ... c", "d"], "a b c\nx\n d") is None
    assert first_missing(["a b"], "a b c") == "a b"
    assert first_missing(["b", "a"], "a\nb") == "a"


def test_each_of_the_ten_probes_states_an_observation():
    sections = re.split(r"^## ", (ROOT / "docs/probes.md").read_text("utf-8"), flags=re.M)[1:]
    assert [bool(re.search(r"```console\n\$ .*\n[^$`]", each)) for each in sections] == [True] * 10


@pytest.mark.parametrize("page", [each for each in WRITTEN if any(steps(each))], ids=name_of)
def test_transcripts_hold(page, tmp_path):
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    copy_probes(tmp_path)
    for command, lines, status in steps(page):
        done = subprocess.run(
            command,
            shell=True,
            cwd=tmp_path,
            env=os.environ | {"PATH": path},
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            timeout=600,
        )
        found = done.returncode, first_missing(lines, done.stdout)
        assert found == (status, None), f"$ {command}\n{done.stdout}"
