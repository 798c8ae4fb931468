"""Diffs as people save them, real git, and CODEOWNERS."""

import difflib
import random
import subprocess

import pytest

from adjudge import InvalidInput
from adjudge.agents.reviewing import git
from adjudge.agents.reviewing.diffs import parse
from adjudge.agents.reviewing.owners import Owners

PLAIN = "--- a/x.py\n+++ b/x.py\n@@ -1,2 +1,2 @@\n a\n-é\n+c\n"
GIT = "diff --git a/x.py b/x.py\nindex 1..2 100644\n" + PLAIN
MAIL = f"From 1 Mon\nSubject: x\n\n- a point\n---\n x.py | 2 +-\n\n{GIT}-- \n2.43.0\n\n"
AWKWARD = ["", " ", "-- a/x", "++ b/x", "@@ -1 +1 @@", "diff --git a/y b/y", "- ", "\\", "\f", "é"]


def run(repo, *arguments):
    who = ["-c", "user.name=T", "-c", "user.email=t@example.com", "-c", "commit.gpgsign=false"]
    return subprocess.run(["git", *who, *arguments], cwd=repo, check=True, capture_output=True)


@pytest.mark.parametrize(
    "saved",
    [
        *(PLAIN, GIT, MAIL, GIT.rstrip(), GIT.replace("\n", "\r\n"), GIT.encode("utf-8-sig")),
        *(GIT.replace("\n", "\r\n").encode("utf-16"), GIT.encode("utf-16-le")),
        PLAIN.replace("a/x.py", "x.py.orig\t2026-01-01").replace("b/x.py", "x.py\t2026-01-02"),
        GIT.replace("+c\n", "\\ No newline at end of file\n+c\n\\ No newline at end of file\n"),
        GIT.replace("a/x", "x").replace("b/x", "x"),
        "".join(f"\x1b[1m{row}\x1b[m\n" for row in GIT.splitlines()),
    ],
)
def test_a_diff_reads_the_same_however_it_was_saved(saved):
    (file,) = parse(saved)
    assert (file.path, file.damage) == ("x.py", "")
    assert [(n.sign, n.number, n.text) for n in file.lines("+-")] == [("-", 2, "é"), ("+", 2, "c")]


@pytest.mark.parametrize("seed", range(40))
def test_both_sides_come_back_from_any_diff(seed):
    draw = random.Random(seed)
    sides = {f"f{n}": [[*draw.choices(AWKWARD, k=9), end] for end in "ab"] for n in range(3)}
    rows = [
        row
        for name, (old, new) in sides.items()
        for row in difflib.unified_diff(old, new, f"a/{name}", f"b/{name}", lineterm="", n=99)
    ]
    files = parse("\n".join(rows))
    assert {f.path: [[n.text for n in f.lines(s)] for s in ("- ", "+ ")] for f in files} == sides
    assert all([n.number for n in f.lines("+ ")] == [*range(1, 11)] for f in files)


@pytest.mark.parametrize("seed", range(40))
def test_damage_to_one_file_leaves_the_next_whole(seed):
    draw, broken = random.Random(seed), bytearray(GIT.replace("x.py", "w.py").encode())
    for _ in range(6):
        broken[draw.randrange(len(broken))] = draw.choice(b'\n@-+ "\\\xff9')
    last = parse(bytes(broken) + b"\n" + GIT.encode())[-1]
    assert (last.path, len(last.lines()), last.damage) == ("x.py", 3, "")


def test_what_is_not_a_diff_is_refused():
    assert parse("\n") == []
    with pytest.raises(InvalidInput, match="not a unified diff"):
        parse("print(1)\n")


def test_git_gives_every_kind_of_change_whatever_its_configuration(tmp_path):
    run(tmp_path, "init")
    for name in ("moved.py", "gone.py", "run.sh", "naïve file.py"):
        (tmp_path / name).write_text(f"{name}\n" * 5)
    run(tmp_path, "add", ".")
    run(tmp_path, "commit", "-m", "First")
    settings = {"diff.external": "false", "diff.noprefix": "true", "color.ui": "always"}
    for each in (settings | {"diff.renames": "false", "diff.submodule": "log"}).items():
        run(tmp_path, "config", *each)
    (tmp_path / "moved.py").rename(tmp_path / "né.py")
    (tmp_path / "gone.py").unlink()
    (tmp_path / "run.sh").chmod(0o755)
    (tmp_path / "naïve file.py").write_bytes(b"caf\xe9")
    (tmp_path / "logo.png").write_bytes(b"\0\1")
    run(tmp_path, "add", ".")
    run(tmp_path, "update-index", "--add", "--cacheinfo", f"160000,{'1' * 40},lib")
    staged = git.changes(tmp_path, None, staged=True)
    files = {each.path: each for each in parse(staged)}
    assert (files["né.py"].old_path, files["né.py"].hunks) == ("moved.py", [])
    assert (files["gone.py"].status, files["run.sh"].mode) == ("deleted", "100755")
    assert (files["logo.png"].binary, files["lib"].mode) == (True, "160000")
    assert [each.text for each in files["naïve file.py"].lines("+")] == ["caf\ufffd"]
    run(tmp_path, "commit", "-m", "Second")
    assert git.changes(tmp_path, "HEAD~1..HEAD", staged=False) == staged
    for bad in (f"--output={tmp_path}/written", "no..such", ""):
        with pytest.raises(InvalidInput):
            git.changes(tmp_path, bad, staged=False)
    assert not (tmp_path / "written").exists()


def test_the_last_matching_owner_wins():
    owners = Owners("* @all\n*.py @py # why\ndocs/* @docs\n/free/\nmy\\ dir/ @me\n[DB] @db\n*.sql")
    expected = {"a/b.py": ["@py"], "docs/a.md": ["@docs"], "docs/a/b.md": ["@all"]}
    expected |= {"free/a.py": [], "my dir/a": ["@me"], "a.sql": ["@all", "@db"]}
    assert {path: owners.of(path) for path in expected} == expected


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_owners_are_read_as_windows_saves_them(encoding, tmp_path):
    (tmp_path / "CODEOWNERS").write_text("*.py @py\r\n", encoding)
    assert Owners.of_folder(tmp_path).of("a.py") == ["@py"]
