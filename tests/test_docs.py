"""The manual says what the code does: its reference is fresh, and its examples work."""

import json
import re
import runpy
import shlex
import subprocess
import sys
from itertools import groupby, takewhile

import pytest
import typer
from conftest import ROOT, copy_example, write_decision, write_settings
from manual import PAGES, WRITTEN, blocks_in, name_of
from ruamel.yaml import YAML
from test_access import LEAST_ROLE
from typer.testing import CliRunner

from adjudge.agents.steering.roles import load_role
from adjudge.cli import app
from adjudge.decisions.spec import Decision
from adjudge.project import Project, Settings

COMMANDS = typer.main.get_command(app)


def each_block(language):
    return [
        pytest.param(text, id=f"{name_of(page)}-{number}")
        for page in PAGES
        for number, text in enumerate(blocks_in(page, language), 1)
    ]


@pytest.fixture(scope="module")
def reference():
    return runpy.run_path(str(ROOT / "docs/generate.py"))["pages"]()


def test_the_reference_is_fresh(reference):
    committed = {page: page.read_text("utf-8") for page in ROOT.glob("docs/reference/*")}
    assert committed == reference, "run `make docs`"


def test_the_reference_gives_each_route_the_role_that_is_enforced(reference):
    page = reference[ROOT / "docs/reference/http.md"]
    stated = dict(re.findall(r"^\| \[?`[A-Z]+ (\S+)`\S* \| (\w+)", page, re.M))
    enforced = {path: role or "none" for role, each in LEAST_ROLE.items() for path in each.split()}
    assert stated == {
        path: role
        for path, role in enforced.items()
        if not path.startswith("/console") and path not in ("/", "/openapi.json")
    }


@pytest.mark.parametrize("page", PAGES, ids=name_of)
def test_links_lead_somewhere(page):
    for target, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text("utf-8")):
        linked = page.parent / target if target else page
        assert linked.exists(), target
        if anchor:
            prose = re.sub(r"```.*?```", "", linked.read_text("utf-8"), flags=re.S)
            headings = re.findall(r"^#+ (.*)", prose.lower(), re.M)
            assert anchor in [re.sub(r"[^\w -]", "", each).replace(" ", "-") for each in headings]


def test_the_readme_lists_every_page():
    listed = set(re.findall(r"\((docs/[\w/-]+\.md)", (ROOT / "README.md").read_text("utf-8")))
    assert listed == {name_of(page) for page in ROOT.glob("docs/**/*.md")}


@pytest.mark.parametrize("code", each_block("python"))
def test_python_examples_run(code, tmp_path):
    done = subprocess.run(
        [sys.executable, "-c", code], cwd=copy_example(tmp_path), capture_output=True
    )
    assert done.returncode == 0, done.stderr.decode()


@pytest.mark.parametrize("text", each_block("yaml"))
def test_yaml_examples_load(text, tmp_path):
    """Its keys say what it is. One that is nothing known fails, as a decision's questions."""
    document = YAML(typ="safe").load(text)
    if "repos" in document:
        offered = YAML(typ="safe").load(ROOT / ".pre-commit-hooks.yaml")
        assert document["repos"][0]["hooks"][0]["id"] in [each["id"] for each in offered]
    elif "reviewed" in document:
        (tmp_path / "roles").mkdir()
        (tmp_path / "roles/role.yaml").write_text(text, "utf-8")
        load_role(Project(tmp_path), "role")
    elif document.keys() <= Settings.model_fields.keys():
        for folder in re.findall(r"\./[\w/-]+", text):
            (tmp_path / folder).mkdir(parents=True, exist_ok=True)
        (tmp_path / "adjudge.yaml").write_text(text, "utf-8")
        Project(tmp_path)
    else:
        jev = {"kind": "systemone", "url": "http://127.0.0.1:9"}
        write_settings(tmp_path, models={"jev": jev}, default_models=["learned", "jev"])
        write_decision(tmp_path, whole_decision(text, document))
        Project(tmp_path).decision("ticket")


def whole_decision(text, document):
    if "owner" in document:
        return text
    if document.keys() <= Decision.model_fields.keys():
        return "owner: us\nquestions: {risk: {type: choice, criteria: [fraud, fine]}}\n" + text
    return "owner: us\nquestions:\n" + re.sub(r"^", "  ", text, flags=re.M)


def shell_commands(page):
    """The words of each simple command in its blocks, less variables and redirections."""
    scripts = blocks_in(page, "sh")
    for shown in blocks_in(page, "(?:console|text)"):
        scripts += re.findall(r"^\$ (.*)", shown, re.M)
    for script in scripts:
        lines = re.findall(r"""(?:'[^']*'|"[^"]*"|#.*|[^\n])+""", script.replace("\\\n", ""))
        for line in lines:
            words = shlex.split(line, comments=True)
            for _, simple in groupby(words, lambda word: word in ("&&", "|")):
                command = list(takewhile(lambda word: word != ">", simple))
                while command and re.match(r"[A-Z_]+=", command[0]):
                    command.pop(0)
                yield command


def arguments_of(program, page):
    return [words[1:] for words in shell_commands(page) if words[:1] == [program]]


def parse(words):
    """As far as the command's own code, which is not run."""
    command = COMMANDS
    while words and words[0] in getattr(command, "commands", ()):
        command, words = command.commands[words[0]], words[1:]
    if hasattr(command, "commands") and words:
        assert words[0].startswith("-"), f"there is no command {words[0]!r}"
    if words or not hasattr(command, "commands"):
        command.make_context("adjudge", list(words))


@pytest.mark.parametrize(
    "words", [each for page in WRITTEN for each in arguments_of("adjudge", page)], ids=" ".join
)
def test_command_lines_parse(words):
    parse(words)


def mentions():
    """In a sentence, such as `adjudge learn NAME` or `serve --drain`."""
    for page in WRITTEN:
        prose = re.sub(r"```.*?```", "", page.read_text("utf-8"), flags=re.S)
        for first, *rest in map(str.split, re.findall(r"`\s*([^`\s][^`]*)`", prose)):
            if first == "adjudge" and rest:
                yield " ".join(rest)
            elif first in COMMANDS.commands and any(each.startswith("--") for each in rest):
                yield " ".join([first, *rest])


@pytest.mark.parametrize("mention", sorted(set(mentions())))
def test_commands_and_options_in_sentences_exist(mention):
    """A sentence may leave out what is required."""
    command, words = COMMANDS, mention.split()
    while hasattr(command, "commands") and words and not words[0].startswith("-"):
        command = command.commands[words.pop(0)]
    known = {name for each in command.params for name in each.opts + each.secondary_opts}
    assert {word for word in words if word.startswith("-")} <= known | {"--help"}


@pytest.mark.parametrize(
    "line", ["lern x", "ledger lst", "eval x", "ask x --option a", "keys list x"]
)
def test_a_wrong_command_line_does_not_parse(line):
    with pytest.raises(Exception, match=r"(?i)no command|missing|no such option|extra argument"):
        parse(line.split())


@pytest.mark.parametrize(
    ("page", "cheap"),
    [
        ("README.md", "ask init"),
        ("docs/http.md", "keys"),
        ("docs/from-jev.md", "init"),
        ("docs/recipes.md", "init"),
    ],
)
def test_command_lines_run(page, cheap, tmp_path, monkeypatch):
    """Those that need nothing but an empty folder."""
    monkeypatch.chdir(tmp_path)
    wanted = [each for each in arguments_of("adjudge", ROOT / page) if each[0] in cheap.split()]
    assert {each[0] for each in wanted} == set(cheap.split())
    for words in wanted:
        done = CliRunner().invoke(app, words, catch_exceptions=False)
        assert done.exit_code == 0, done.output


@pytest.mark.parametrize(
    "words", [each for page in WRITTEN for each in arguments_of("curl", page)], ids=lambda w: w[0]
)
def test_curl_examples_are_answered(words, server):
    path = words[0].removeprefix("http://127.0.0.1:8700")
    reply = server.post(path, json=json.loads(words[words.index("-d") + 1]))
    assert reply.status_code == 200, reply.text
