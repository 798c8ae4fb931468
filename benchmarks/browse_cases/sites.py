"""Five loopback sites of different make, for measuring a browser agent.

    with serving("shop") as base:  # "http://127.0.0.1:PORT", with no closing slash
        page.goto(base + task["path"])

Each `serving` has fresh state, so use one for each task. A task's "url:" checks are substrings
of the top page's address. Its "text:" checks are substrings of the rendered text, frames and
shadow roots included and the contents of form fields left out, with runs of white space as one
space.
"""

import importlib.util
import subprocess
import sys
import tempfile
from contextlib import contextmanager
from functools import partial
from pathlib import Path

from .intranet import Intranet
from .server import files, listening, pages
from .shop import Shop

HERE = Path(__file__).parent


def manual():
    for index in sorted(Path("/usr/share/doc").glob("python3*/html/searchindex.js")):
        return listening(files(index.parent))
    raise RuntimeError("The Python manual is missing: apt-get install python3-doc")


@contextmanager
def admin():
    """Django's settings are global, so each admin site has a process of its own."""
    if importlib.util.find_spec("django") is None:
        raise RuntimeError("Django is missing: pip install django")
    start = partial(subprocess.Popen, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True)
    with (
        tempfile.TemporaryDirectory() as folder,
        start([sys.executable, HERE / "django_admin.py", folder]) as process,
    ):
        port = process.stdout.readline().strip()
        if not port:
            raise RuntimeError("Django's admin did not start: its error is above")
        yield f"http://127.0.0.1:{port}"


SITES = {
    "manual": manual,
    "admin": admin,
    "shop": lambda: listening(pages(Shop())),
    "helpdesk": lambda: listening(files(HERE / "helpdesk")),
    "intranet": lambda: listening(pages(Intranet())),
}


@contextmanager
def serving(name):
    """Starts the site `name` on a free loopback port and yields its base URL."""
    with SITES[name]() as base:
        yield base
