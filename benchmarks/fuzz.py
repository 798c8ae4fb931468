"""Runs Schemathesis against a server's own OpenAPI file, and exits with 1 on any 5xx.

python benchmarks/fuzz.py [--postgres] [--examples 100] [--seed 0] [--phases coverage,fuzzing]

Most requests name a decision and a verdict that exist, so that they get past the look-up.
"""

import argparse
import os
import re
import subprocess
import sys
from collections import defaultdict
from pathlib import Path

import common
import httpx

KEY = "key-for-fuzzing"
CONFIG = """\
[dictionaries]
decisions = {{ values = ["fuzz"] }}
verdicts = {{ values = ["{verdict}"] }}
models = {{ values = ["jev-latest", "local", "learned"] }}
outcomes = {{ values = ["billing", "sales", "needs_review"] }}

[parameters]
"path.name" = {{ dictionary = "decisions", probability = 0.9 }}
"path.id" = {{ dictionary = "verdicts", probability = 0.9 }}
"body.decision" = {{ dictionary = "decisions", probability = 0.9 }}
"body.model" = {{ dictionary = "models", probability = 0.9 }}
"body.outcome" = {{ dictionary = "outcomes", probability = 0.7 }}
"query.wait" = 0
"""


def print_statuses(url):
    """To show that requests reached each route's work, and not only its checks."""
    text = httpx.get(f"{url}/metrics", headers={"Authorization": f"Bearer {KEY}"}).text
    routes = defaultdict(dict)
    for route, status, count in re.findall(r'count\{route="(.*)",status="(.*)"\} (\d+)', text):
        routes[route][int(status)] = int(count)
    common.print_header("Route", "Replies by status")
    for route, counts in routes.items():
        common.print_row(route, dict(sorted(counts.items())))


def main(options, folder):
    asked = {"team": {"type": "choice", "criteria": ["billing", "sales"]}}
    common.write_decision(folder, "fuzz", asked, accept={"min_probability": 0.5})
    with common.server_process(folder, env=os.environ | {"ADJUDGE_ADMIN_KEY": KEY}) as (url, _):
        verdict = httpx.post(f"{url}/decide", json={"decision": "fuzz", "input": "Hi"}).json()
        (Path(folder) / "schemathesis.toml").write_text(CONFIG.format(verdict=verdict["id"]))
        command = [Path(sys.executable).with_name("schemathesis"), "run", f"{url}/openapi.json"]
        command += ["--checks=not_a_server_error", f"--header=Authorization: Bearer {KEY}"]
        command += [f"--max-examples={options.examples}", f"--seed={options.seed}"]
        command += [f"--phases={options.phases}", "--request-timeout=60", "--no-shrink"]
        command += ["--suppress-health-check=all", "--continue-on-failure"]
        failed = subprocess.run(command, cwd=folder).returncode
        print_statuses(url)
        return failed


parser = argparse.ArgumentParser()
parser.add_argument("--examples", type=int, default=100)
parser.add_argument("--seed", type=int, default=0)
parser.add_argument("--phases", default="coverage,fuzzing")
common.run_in_scratch(main, parser)
