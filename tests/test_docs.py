import re
import subprocess
import sys

import pytest
from conftest import ROOT, copy_example, write_decision

from adjudge.project import Project

PAGES = [*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")]


def blocks(language):
    found = (re.findall(rf"```{language}\n(.*?)```", page.read_text(), re.S) for page in PAGES)
    return [block for each in found for block in each]


@pytest.mark.parametrize("code", blocks("python"), ids=lambda code: code[:40])
def test_python_examples_run(code, tmp_path):
    done = subprocess.run(
        [sys.executable, "-c", code], cwd=copy_example(tmp_path), capture_output=True
    )
    assert done.returncode == 0, done.stderr.decode()


@pytest.mark.parametrize("text", [each for each in blocks("yaml") if each.startswith("owner:")])
def test_decision_examples_load(text, tmp_path):
    write_decision(tmp_path, text)
    assert Project(tmp_path).decision("ticket").questions


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for target, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
        linked = page.parent / target if target else page
        assert linked.exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.*)", linked.read_text().lower(), re.M)
            assert anchor in [re.sub(r"[^\w -]", "", each).replace(" ", "-") for each in headings]
