"""Every feature through every interface that offers it: cold, warm, large, and its peak memory.

python benchmarks/everything.py DATA [FEATURE ...] [--interface NAME] [--seed N] [--scale X]

Each row has processes and a project of its own, and each call an input that they have not seen.
It exits with 1 if any call failed its check. It needs Linux, and the models already fetched.
"""

import argparse
import math
import os
import random
import statistics
import sys
import tempfile
import time
from contextlib import ExitStack
from pathlib import Path
from typing import NamedTuple

from common import print_header, print_machine, print_row
from everything_parts import agents, decisions
from everything_parts.inputs import Draw, Spent
from everything_parts.interfaces import ADMIN_KEY, Failed
from everything_parts.projects import Projects

from adjudge import Adjudge

TABLES = decisions.TABLES | agents.TABLES
COLUMNS = "Feature", "Interface", "Cold s", "Warm ms", "Large ms", "Growth", "Peak MB", "Calls"
REPEAT_SECONDS, FEWEST_WARM, MOST_CALLS = 0.5, 5, 25
LEGEND = """\
- Cold: from starting the process to its first answer, on the small input.
- Warm, Large: medians of later calls, on the small input and the large. Calls says of how many.
- A command is never warm: its Cold and its Large are both whole processes.
- For browse, Warm and Large are otherwise the decision alone, as it reports it.
- Growth: the power of the size that takes Warm to Large. 1 is linear, and a fixed cost lowers it.
- Peak MB: resident, after the small calls and after the large. For HTTP it is the server's. For a
  hook it includes the worker, if one started. It leaves out Chromium."""


class Timing(NamedTuple):
    cold: float
    times: list[float]
    peak: float


def measure(feature, way, sizes, projects, seed):
    """A `Timing` for each size. They share a process, unless the size is the project's."""
    together = [[size] for size in sizes] if feature.sizes_project else [sizes]
    for group in together:
        with ExitStack() as stack:
            size = group[:1] if feature.sizes_project else ()
            folder = stack.enter_context(projects.copy(feature.project, *size))
            draw = Draw(projects.data, f"{seed} {feature.name}", folder, stack)
            session = Session(feature, way, draw, stack.enter_context(way.channel(folder)))
            yield from [session.time(size) for size in group]
            session.check_ledger()


class Session:
    def __init__(self, feature, way, draw, channel):
        self.feature, self.way, self.draw, self.channel = feature, way, draw, channel
        self.calls, self.cold = 0, None

    def time(self, size):
        while self.way.channel.stays_warm and self.calls < self.feature.warm_after:
            self.call(size)
        times, until = [], time.perf_counter() + REPEAT_SECONDS
        # So that a part which loads on first use does not pass for a warm call.
        fewest = FEWEST_WARM if self.way.channel.stays_warm and size == self.feature.sizes[0] else 1
        while len(times) < fewest or (len(times) < MOST_CALLS and time.perf_counter() < until):
            try:
                times.append(self.call(size))
            except Spent:
                if not times:
                    raise
                break
        return Timing(self.cold, times, self.channel.peak())

    def call(self, size):
        given = self.feature.make(self.draw, size)
        request = self.way.request(given, self.draw)
        starting = 0 if self.calls else self.channel.start()
        seconds, reply = self.channel.call(request)
        try:
            succeeded = (self.way.check or self.feature.check)(reply, size)
        except (LookupError, TypeError):
            succeeded = False
        if not succeeded:
            raise Failed(f"At size {size:,} it answered {reply}")
        self.calls, self.cold = self.calls + 1, self.cold or starting + seconds
        is_whole = not (self.feature.part and self.way.channel.stays_warm)
        return seconds if is_whole else self.feature.part(reply)

    def check_ledger(self):
        """Whatever a reply says, each call must have left a new verdict, by the right model."""
        if self.feature.recorded:
            decision, model = self.feature.recorded
            with Adjudge(self.draw.folder) as judge:
                models = [each.model for each in judge.verdicts(decision, limit=1000)]
            if len(models) < self.calls or set(models) != {model}:
                raise Failed(f"{self.calls} calls left {len(models)} verdicts, by {set(models)}")


def figure(value):
    return f"{value:,.{max(0, 2 - math.floor(math.log10(value)))}f}"


def cells(timings, sizes, stays_warm):
    small, *large = (statistics.median(each.times) for each in timings)
    growth = large and stays_warm and math.log(large[0] / small, sizes[1] / sizes[0])
    return (
        figure(timings[0].cold if stays_warm else small),
        figure(small * 1000) if stays_warm else "",
        figure(large[0] * 1000) if large else "",
        f"{growth:.2f}" if growth else "",
        " → ".join(f"{each.peak:,.0f}" for each in timings),
        ", ".join(str(len(each.times)) for each in timings),
    )


def print_feature(feature, projects, options):
    """Gives how many of its rows failed."""
    sizes = [feature.sizes[0], *(round(each * options.scale) for each in feature.sizes[1:])]
    amounts = " → ".join(f"{size:,}" for size in sizes)
    title = f"{feature.name}: {amounts} {feature.unit}" if feature.unit else feature.name
    failures = 0
    for way in (each for each in feature.ways if is_wanted(each.channel.name, options.interface)):
        if lacks := feature.lacks() or way.channel.lacks():
            found = [f"needs {lacks}"]
        else:
            try:
                timings = list(measure(feature, way, sizes, projects, options.seed))
                found = cells(timings, sizes, way.channel.stays_warm)
            except (Failed, Spent) as error:
                print(f"{feature.name}, {way.channel.name}: {error}"[:2000], file=sys.stderr)
                found, failures = ["FAILED"], failures + 1
        print_row(title, way.channel.name, *found, *[""] * (len(COLUMNS) - 2 - len(found)))
        title = ""
    return failures


def is_wanted(name, wanted):
    return not wanted or any(f"{name}-".lower().startswith(f"{each}-") for each in wanted)


def main():
    features = [each for table in TABLES.values() for each in table]
    names = ", ".join(each.name for each in features)
    interfaces = sorted({way.channel.name.lower() for each in features for way in each.ways})
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("features", nargs="*", help=f"{names}; or a first word, such as gate.")
    parser.add_argument("--interface", action="append", choices=interfaces)
    parser.add_argument("--seed", type=int, default=random.randrange(1_000_000))
    parser.add_argument("--scale", type=float, default=1, help="Multiplies the large sizes.")
    options = parser.parse_intermixed_args()
    for wanted in options.features:
        if not any(is_wanted(each.name, [wanted]) for each in features):
            parser.error(f"There is no feature {wanted!r}. There are: {names}.")
    if not (options.data / "banking77").is_dir():
        parser.error(f"{options.data} has no banking77.")
    if options.scale < 1:
        parser.error("--scale is at least 1.")

    for name in [each for each in os.environ if each.startswith("ADJUDGE_")]:
        del os.environ[name]  # such as another project's ledger
    os.environ["ADJUDGE_ADMIN_KEY"] = ADMIN_KEY
    print_machine("adjudge")
    started, failures = time.perf_counter(), 0
    print(f"Seed {options.seed}.")
    with tempfile.TemporaryDirectory() as scratch:
        projects = Projects(Path(scratch).resolve(), options.data, options.seed)
        for title, table in TABLES.items():
            if chosen := [each for each in table if is_wanted(each.name, options.features)]:
                print(f"\n### {title}\n")
                print_header(*COLUMNS)
                failures += sum(print_feature(each, projects, options) for each in chosen)
    print(f"\n{LEGEND}\n\nIt took {time.perf_counter() - started:.0f} s. {failures} rows failed.")
    return int(failures > 0)


if __name__ == "__main__":
    sys.exit(main())
