"""The default model under each probe: the share of cases with a fault.

python benchmarks/probes.py DATA
"""

import sys
import tempfile
from pathlib import Path

from common import print_header, print_machine, print_row, questions, write_decision

from adjudge import Lab
from adjudge.evaluation.probing import PROBES

SETS = ("banking77", "trec", "tweet_emotion", "sst5", "sick_nli")
CASES = 100

if __name__ == "__main__":
    data = Path(sys.argv[1])
    print_machine("adjudge")
    print_header("Set", *PROBES)
    with tempfile.TemporaryDirectory() as folder, Lab(folder) as lab:
        for name in SETS:
            write_decision(folder, name, questions(data, name), accept={"min_probability": 0.9})
            probes = lab.probe(name, data / name / "test.jsonl", limit=CASES).probes.values()
            print_row(name, *(f"{p.faults.value:.0%}" if p.faults.of else "" for p in probes))
