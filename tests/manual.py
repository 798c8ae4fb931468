"""Finds the examples in the manual."""

import re
import shutil

from conftest import ROOT

PAGES = sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/**/*.md"), *ROOT.glob("examples/*/*.md")])
WRITTEN = [page for page in PAGES if page.parent.name != "reference"]


def name_of(page):
    return str(page.relative_to(ROOT))


def blocks_in(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text("utf-8"), re.S | re.M)


def copy_probes(folder):
    left_out = shutil.ignore_patterns(".adjudge", "__pycache__")
    shutil.copytree(ROOT / "examples/probes", folder, ignore=left_out, dirs_exist_ok=True)
    return folder
