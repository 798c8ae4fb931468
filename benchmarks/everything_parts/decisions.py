"""The features of decisions: asking, deciding, learning, measuring and the ledger."""

import json

import big_ledger
from common import questions, write_decision
from everything_parts.inputs import Draw
from everything_parts.interfaces import Feature, cli, client, get, mcp, post, python
from everything_parts.projects import ACCEPT, TEAM, filled, learned, learned_alone, workspace

from adjudge import Adjudge

JUDGE, LAB = "adjudge:Adjudge", "adjudge:Lab"
LEDGERS = 2_000, 40_000  # filled 2,000 at a time


def question(draw, words):
    return {"state": draw.words(words), "questions": TEAM}


def is_a_choice(answer):
    return answer["choice"] in big_ledger.TEAMS


SYSTEMONE = post("/v1/systemone", lambda given: given | {"model": "jev-latest"})


def deciding(name, decision, model, sizes, state, **more):
    def make(draw, words):
        return {"decision": decision, "input": state(draw, words), "case_id": draw.token()}

    def typed(given):
        return given["input"] if isinstance(given["input"], str) else json.dumps(given["input"])

    ways = [
        python(JUDGE, "decide"),
        post("/decide"),
        cli("decide {decision} - --case-id {case_id} --json", stdin=typed),
        mcp("decide"),
    ]
    more |= {"recorded": (decision, model), "check": lambda verdict, _: verdict["model"] == model}
    return Feature(name, sizes, "words", make, ways=ways, **more)


def deciding_a_file(name, decision, model, sizes, **more):
    def make(draw, count):
        cases = [{"input": e["state"], "case_id": e["id"]} for e in draw.queries(count)]
        return {"decision": decision, "cases": cases}

    def rows(given):
        return [{"id": each["case_id"], "state": each["input"]} for each in given["cases"]]

    def check(verdicts, count):
        return [each["model"] for each in verdicts] == [model] * count

    command = "decide {decision} --input in.jsonl --output out.jsonl"
    ways = [
        python(JUDGE, "decide_many"),
        client(JUDGE, "decide_many"),
        cli(command, rows=rows, output="out.jsonl"),
    ]
    return Feature(name, sizes, "rows", make, check, ways, recorded=(decision, model), **more)


def order(draw, message):
    return {"message": message, "amount": draw.lot.randrange(1000)}


def labels(draw, count):
    """For a new decision each time, as what one has already would change the work."""
    decision = f"intent-{draw.token()}"
    write_decision(draw.folder, decision, questions(draw.data, "banking77"), accept=ACCEPT)
    return {"decision": decision, "cases": [*map(_labelled, draw.queries(count))]}


def imported(draw, count):
    given = labels(draw, 0)
    with Adjudge(draw.folder) as judge:
        judge.add_labels(given["decision"], [*map(_labelled, draw.rows("banking77", count))])
    return {"decision": given["decision"]}


def _labelled(row):
    return {"input": row["state"], "expected": row["expected"]}


def _rows(given):
    return [{"state": each["input"], "expected": each["expected"]} for each in given["cases"]]


def measuring(name, sizes, method, flags, check, **options):
    def make(draw, count):
        lines = "".join(json.dumps(each) + "\n" for each in draw.queries(count))
        (workspace(draw.folder) / "cases.jsonl").write_text(lines)
        return {"name": "intent", "source": "cases.jsonl"} | options

    ways = [python(LAB, method), cli(f"{name} intent cases.jsonl --json {flags}")]
    return Feature(name, sizes, "cases", make, check, ways, learned_alone)


def edited(draw, _):
    team, limit = draw.lot.choice(big_ledger.TEAMS), draw.lot.uniform(0.2, 0.4)
    rules = [{"when": f"answers.team.probabilities.{team} > {limit}", "then": "needs_review"}]
    write_decision(draw.folder, "main", big_ledger.ASKED, rules=rules, **big_ledger.SETTINGS)
    return {"name": "main"}


def search(draw, _):
    return {"decision": "main", "search": " ".join(draw.lot.sample(big_ledger.WORDS, 2))}


def on_the_ledger(name, make, check, *ways):
    return Feature(name, LEDGERS, "verdicts", make, check, ways, filled, sizes_project=True)


def nothing(*_):
    return {}


STARTING = [
    Feature("help", (1,), "", nothing, lambda said, _: "decide" in said, [cli("--help")]),
    Feature(
        "serve",
        (12,),
        "words, in a project that has learned",
        question,
        lambda reply, _: is_a_choice(reply["answers"]["team"]),
        [SYSTEMONE],
        learned,
    ),
]
DECIDING = [
    Feature(
        "ask",
        (12, 400),
        "words",
        question,
        lambda reply, _: is_a_choice(reply["answers"]["team"]),
        [
            python(JUDGE, "ask", check=lambda answers, _: is_a_choice(answers["team"])),
            SYSTEMONE,
            cli(
                f"ask - --options {','.join(big_ledger.TEAMS)} --json"
                " --question {questions[team][instructions]}",
                lambda answer, _: is_a_choice(answer),
                stdin=lambda given: given["state"],
            ),
            mcp("ask"),
        ],
        recorded=(None, "local"),
    ),
    deciding("decide-rules", "ruled", "rules", (12, 10_000), lambda d, n: order(d, d.words(n))),
    deciding("decide-zero-shot", "team", "local", (12, 400), Draw.words),
    deciding(
        "decide-learned",
        "intent",
        "learned",
        (12, 5_000),
        Draw.words,
        project=learned,
        warm_after=25,  # the embedder compiles shapes for single texts once it has had 20
    ),
    deciding_a_file("file-learned", "intent", "learned", (100, 2_000), project=learned),
]
LEARNING = [
    Feature(
        "label",
        (200, 10_000),
        "labels",
        labels,
        lambda report, count: report["imported"] == count,
        [
            python(JUDGE, "add_labels"),
            post("/decisions/{decision}/labels", lambda given: {"cases": given["cases"]}),
            cli("label {decision} in.jsonl --json", rows=_rows),
        ],
    ),
    Feature(
        "learn",
        (40, 2_000),
        "labels",
        imported,
        lambda status, count: status["heads"]["intent"]["labels"] > 0.95 * count,  # a few repeat
        [
            python(JUDGE, "learn"),
            post("/decisions/{decision}/learn", nothing),
            cli("learn {decision} --json"),
        ],
    ),
    measuring(
        "eval",
        (100, 2_000),
        "evaluate",
        "",
        lambda found, count: found["overall"]["well_formed"]["count"] == count,
    ),
    measuring(
        "probe",
        (5, 40),
        "probe",
        "--limit {limit} --max-faults 1",
        lambda found, count: found["cases"] == count and "No model" not in str(found["notes"]),
        limit=1_000_000,
    ),
    measuring(
        "compare",
        (20, 300),
        "compare",
        "--path learned --path rules",
        lambda found, count: found["paths"]["learned"]["totals"]["well_formed"]["count"] == count,
        paths={"learned": {"models": ["learned"]}, "rules": {"models": []}},
    ),
]
LEDGER = [
    on_the_ledger(
        "replay",
        edited,
        lambda found, count: found["changed"] and found["answers_reused"] >= 0.9 * count,
        python(LAB, "replay"),
        cli("replay main --json"),
    ),
    on_the_ledger(
        "ledger-list",
        search,
        lambda verdicts, _: len(verdicts) == 50,
        python(JUDGE, "verdicts"),
        get("/verdicts", lambda page, _: len(page["verdicts"]) == 50),
        cli("ledger list --decision main --search {search} --json"),
    ),
    on_the_ledger(
        "ledger-verify",
        nothing,
        lambda found, count: found["ok"] and found["sealed"] >= count,
        cli("ledger verify --json"),
    ),
    on_the_ledger(
        "ledger-export",
        nothing,
        lambda rows, count: len(rows) >= count,
        cli("ledger export out.jsonl", output="out.jsonl"),
    ),
]
TABLES = {"Starting": STARTING, "Deciding": DECIDING, "Learning": LEARNING, "The ledger": LEDGER}
