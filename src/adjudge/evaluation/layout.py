"""Each report as sections, which the terminal and the HTML file both show."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from adjudge import pages
from adjudge.evaluation.comparing import Comparison, PathResult
from adjudge.evaluation.moves import Replay
from adjudge.evaluation.probing import Probing
from adjudge.evaluation.promoting import Promotion
from adjudge.evaluation.scoring import Columns, Evaluation
from adjudge.evaluation.statistics import Rate
from adjudge.pages import dollars, duration, percent
from adjudge.plurals import counted
from adjudge.reports import Quality

Report = Evaluation | Comparison | Probing | Replay | Promotion


@dataclass(frozen=True)
class Bar:
    share: float
    shown: str
    interval: tuple[float, float] | None = None


@dataclass(frozen=True)
class Section:
    title: str
    header: Sequence[str] = ()
    rows: Sequence[Sequence[Any]] = ()
    notes: Sequence[str] = ()
    bars: Mapping[str, Bar] = field(default_factory=dict)  # HTML only, like `quality`
    quality: Quality | None = None
    is_list: bool = False  # the terminal shows its first rows only


def sections(report: Report) -> list[Section]:
    """The first is the heading."""
    match report:
        case Evaluation():
            found = _evaluation(report)
        case Comparison():
            found = _comparison(report)
        case Probing():
            found = _probing(report)
        case Replay():
            found = _replay(report)
        case Promotion():
            found = _promotion(report)
    return [each for each in found if each.rows or each.notes or each.bars]


def as_html(report: Report) -> str:
    return pages.render("report", sections=sections(report), style=pages.asset("style.css"))


def _rate(found: Rate) -> str:
    if found.value is None:
        return "-"
    return f"{found.value:.1%} ({found.low * 100:.0f}-{found.high * 100:.0f})"


def _bars(rates: Mapping[str, Rate]) -> dict[str, Bar]:
    return {
        n: Bar(r.value, percent(r.value), (r.low, r.high))
        for n, r in rates.items()
        if r.value is not None
    }


def _evaluation(found: Evaluation) -> list[Section]:
    def row(name: str, each: Columns) -> list[Any]:
        rates = (each.well_formed, each.right, each.accepted, each.wrong_among_accepted)
        return [name, f"{each.cases:,}", *map(_rate, rates)]

    groups = {"all cases": found.overall} | (found.slices if len(found.slices) > 1 else {})
    about = [f"{name}: {version}" for name, version in found.models.items()]
    about += [f"The run cost {dollars(found.cost)}."] * bool(found.cost)
    others = {f"answers to {n}": r for n, r in found.questions.items() if len(found.questions) > 1}
    others |= {f"recall of {name}": each for name, each in found.recall.items()}
    keys = ("case", "expected", "answer", "outcome")
    return [
        Section(
            f"{found.decision} on {found.source}",
            notes=[f"Version {found.version}.", *about, *found.notes],
        ),
        Section(
            "Results, with 95% intervals",
            ["slice", "cases", "well formed", "right", "accepted", "wrong among accepted"],
            [row(name, each) for name, each in groups.items()],
            bars=_bars({f"right: {name}": each.right for name, each in groups.items()}),
        ),
        Section(
            "Other rates", ["of", "cases", "rate"], [[n, r.of, _rate(r)] for n, r in others.items()]
        ),
        Section(
            "Calibration",
            ["mean probability", "cases", "right"],
            [
                [f"{b.probability:.2f}", b.cases, f"{b.right:.1%}"]
                for b in found.quality.calibration
            ],
            [f"Expected calibration error: {found.quality.calibration_error:.3f}."],
            quality=found.quality,
        ),
        Section(
            "Confusions",
            ["right answer", "taken for", "cases"],
            [[each.truth, each.chosen, each.cases] for each in found.quality.confusions],
            is_list=True,
        ),
        Section(
            "Mistakes",
            keys,
            [[each[k] or "-" for k in keys] for each in found.mistakes],
            is_list=True,
        ),
        Section(
            "Checks",
            ["measure", "limit", "found", "result"],
            [
                [
                    e.name,
                    e.limit,
                    "no cases" if e.value is None else f"{e.value:.3f}",
                    "ok" if e.passed else "FAIL",
                ]
                for e in found.checks
            ],
        ),
    ]


def _comparison(found: Comparison) -> list[Section]:
    def verdict(name: str, path: PathResult) -> str:
        if not (gap := path.against_best):
            return "the cheapest" if name == found.best else "-"
        cost = "may be noise" if gap.cost_is_noise else "real"
        time = "may be noise" if gap.time_is_noise else "real"
        return f"cost: {cost} (p {gap.cost_p:.2g}); time: {time} (p {gap.time_p:.2g})"

    costs = found.costs
    run = {name: each.totals for name, each in found.paths.items() if each.totals}
    priced = {
        name: each.cost_per_correct
        for name, each in run.items()
        if each.cost_per_correct is not None
    }
    about = [
        f"{found.cases:,} cases, version {found.version}, on {found.hardware}.",
        f"People cost {dollars(costs.hourly_rate)} an hour. A review takes "
        f"{costs.review_minutes:g} minutes, and a recovery {costs.recovery_minutes:g}.",
    ]
    return [
        Section(f"{found.decision} on {found.source}", notes=about + found.notes),
        Section(
            "For each correct accepted answer",
            ["path", "cost", "time", "correct accepted", "difference from the cheapest"],
            [
                [
                    name,
                    dollars(priced[name]) if name in priced else "-",
                    duration(t.seconds_per_correct * 1000) if t.seconds_per_correct else "-",
                    _rate(t.correct_accepted),
                    verdict(name, found.paths[name]),
                ]
                for name, t in run.items()
            ],
            [f"{name} was not run. {p.not_run}" for name, p in found.paths.items() if p.not_run],
            {
                n: Bar(cost / (max(priced.values()) or 1), dollars(cost))
                for n, cost in priced.items()
            },
        ),
        Section(
            "The answers",
            [
                "path",
                "well formed",
                "accepted",
                "wrong among accepted",
                "p50",
                "p95",
                "retries",
                "escalations",
            ],
            [
                [
                    name,
                    *map(_rate, (t.well_formed, t.accepted, t.wrong_among_accepted)),
                    *map(duration, (t.p50_ms, t.p95_ms)),
                    t.retries,
                    t.escalations,
                ]
                for name, t in run.items()
            ],
        ),
        Section(
            "The bill",
            ["path", "review minutes", "recovery minutes", "models", "people", "wrong branches"],
            [
                [
                    name,
                    f"{t.review_minutes:,.0f}",
                    f"{t.recovery_minutes:,.0f}",
                    *map(dollars, (t.model_cost, t.people_cost, t.wrong_branch_cost)),
                ]
                for name, t in run.items()
            ],
        ),
        Section(
            "What ran",
            ["model", "quantisation", "runtime", "weights"],
            [
                [
                    model,
                    *(about.get(k, "not reported") for k in ("quantisation", "runtime", "weights")),
                ]
                for model, about in {
                    m: a for p in found.paths.values() for m, a in p.runs_on.items()
                }.items()
            ],
            [
                f"{name} accepts by: {p.accepts} {p.about}".strip()
                for name, p in found.paths.items()
                if p.totals
            ],
        ),
    ]


def _probing(found: Probing) -> list[Section]:
    probes = found.probes
    return [
        Section(
            f"{found.decision} probed on {found.source}",
            notes=[f"{found.cases:,} cases, version {found.version}.", *found.notes],
        ),
        Section(
            "Faults",
            ["probe", "cases", "faults", "share", "what it does"],
            [[n, p.faults.of, p.faults.count, _rate(p.faults), p.about] for n, p in probes.items()],
            bars=_bars({name: each.faults for name, each in probes.items()}),
        ),
        *(
            Section(
                f"Changed by {name}",
                ["case", "with", "proposal", "outcome", "result"],
                [
                    [
                        each.case,
                        each.detail or "-",
                        f"{each.before} -> {each.after}",
                        f"{each.outcome_before} -> {each.outcome_after}",
                        "FAULT" if each.is_fault else "-",
                    ]
                    for each in sorted(probe.changes, key=lambda each: not each.is_fault)
                ],
                is_list=True,
            )
            for name, probe in probes.items()
        ),
    ]


def _replay(found: Replay) -> list[Section]:
    sides = {"before": found.before, "after": found.after}
    notes = [
        f"{found.changed:,} of {found.replayed:,} outcomes change under version {found.version}. "
        f"Proposals that change: {found.proposals_changed:,}.",
        *[f"Stored answers served for {found.answers_reused:,}."] * bool(found.answers_reused),
        *[f"Models were asked about {found.models_asked:,}."] * bool(found.models_asked),
        *(f"{count:,} left out: {why}." for why, count in found.not_replayed.items()),
        *found.notes,
    ]
    if found.by_older_versions:
        notes.append(
            f"Older versions gave {found.by_older_versions:,} of the verdicts, so "
            f"{found.changed_by_older_versions:,} of the changes may come from earlier edits. "
            "--since leaves them out."
        )
    keys = ("id", "case_id", "before", "after", "label")
    return [
        Section(f"{found.decision}, replayed", notes=notes),
        Section(
            "Review and errors",
            ["when", "to review", "share", "wrong", "of labelled and accepted", "share wrong"],
            [
                [name, f"{s.to_review.count:,}", _rate(s.to_review), w.count, w.of, _rate(w)]
                for name, s in sides.items()
                for w in [s.wrong_among_accepted]
            ],
            [f"{counted(found.labelled, 'labelled case')}. Only audits are a fair sample."],
            _bars({f"to review, {name}": each.to_review for name, each in sides.items()}),
        ),
        Section(
            "Moves",
            ["from", "to", "cases"],
            [[m.before, m.after, f"{m.cases:,}"] for m in found.moves],
            is_list=True,
        ),
        Section(
            "Cases", keys, [[each[k] or "-" for k in keys] for each in found.changes], is_list=True
        ),
    ]


def _promotion(found: Promotion) -> list[Section]:
    is_worse = any(each.is_worse for each in found.evidence)
    fault = "measured worse" if is_worse else "could not be measured in full"
    if found.promoted:
        notes = [
            f"Version {found.version} now serves. Edits to the file wait for the next promote."
        ]
        notes += [f"It {fault}, and {found.overruled_by} overruled that."] * bool(
            found.overruled_by
        )
    else:
        notes = [f"Refused: {found.version} {fault}. --overrule OWNER promotes it anyway."]
    notes += found.assumed
    notes += ["Nothing was measured."] * (not found.evidence)
    return [
        Section(found.decision, notes=notes),
        Section(
            "Evidence",
            ["on", "count of", "cases", "serving", "candidate", "result"],
            [
                [m.source, m.name, m.cases, m.serving, m.candidate, "WORSE" if m.is_worse else "ok"]
                for m in found.evidence
            ],
            bars={
                f"{m.name}, {side}": Bar(count / m.cases, str(count))
                for m in found.evidence
                if m.serving != m.candidate
                for side, count in (("serving", m.serving), ("candidate", m.candidate))
            },
        ),
    ]
