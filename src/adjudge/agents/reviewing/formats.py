"""A review as terminal text, Markdown and SARIF. What came from the diff stays text in each."""

import re
from typing import Any
from urllib.parse import quote

from adjudge import __version__
from adjudge.agents.reviewing.results import RISKS, CodeReview, FileReview
from adjudge.content import digest

_LEVELS = {"note": "note", "minor": "warning", "major": "error", "critical": "error"}
_UNSEEN = re.compile(r"[\x00-\x08\x0a-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069]")


def _seen(text: str) -> str:
    return _UNSEEN.sub(lambda found: ascii(found[0])[1:-1], text)


def _headline(review: CodeReview) -> str:
    return f"{len(review.flagged)} of {len(review.files)} reviewed files flagged."


def _grade(file: FileReview) -> str:
    severity = f"{file.evidence.severity} " if file.evidence else ""
    return f"{severity}{file.risk.replace('_', ' ')} risk, {file.probability:.2f}"


def _place(file: FileReview) -> str:
    return f"{file.path}:{file.evidence.line}" if file.evidence else file.path


def _hunk(file: FileReview) -> list[str]:
    return [*map(_seen, file.evidence.diff.split("\n"))] if file.evidence else []


def as_text(review: CodeReview) -> str:
    rows = [_headline(review)]
    for file in review.flagged:
        rows += ["", f"{_place(file)}  {_grade(file)} ({file.profile})", f"  {file.summary}"]
        rows += [f"  | {row}" for row in _hunk(file)]
        rows += [f"  Reviewers: {' '.join(file.reviewers)}"] * bool(file.reviewers)
        rows.append(f"  Verdict: {file.verdict_id}")
    if rest := [each for each in review.files if not each.flagged]:
        rows += ["", "Not flagged:"]
        rows += [f"  {each.probability:.2f}  {each.verdict_id}  {each.path}" for each in rest]
    if review.not_reviewed:
        rows += ["", "Not reviewed:"]
        rows += [f"  {each.path}: {each.reason}" for each in review.not_reviewed]
    return "\n".join(map(_seen, rows))


def _fence(text: str, least: int) -> str:
    return "`" * max([least, *(len(run) + 1 for run in re.findall("`+", text))])


def _span(text: str) -> str:
    """In a code span, HTML, links and @mentions are inert."""
    return f"{_fence(text, 1)} {_seen(text)} {_fence(text, 1)}"


def as_markdown(review: CodeReview) -> str:
    rows = ["## Code review", "", _headline(review)]
    for file in review.flagged:
        hunk = "\n".join(_hunk(file))
        rows += ["", f"### {_span(_place(file))}: {_grade(file)}", "", _span(file.summary), ""]
        rows += [f"{_fence(hunk, 3)}diff", hunk, _fence(hunk, 3), ""] * bool(hunk)
        rows += [f"Reviewers: {', '.join(map(_span, file.reviewers))}."] * bool(file.reviewers)
        rows.append(f"Verdict: `{file.verdict_id}`")
    if rest := [each for each in review.files if not each.flagged]:
        rows += ["", "### Not flagged", ""]
        rows += [f"- {_span(each.path)}: {_grade(each)}" for each in rest]
    if review.not_reviewed:
        rows += ["", "### Not reviewed", ""]
        rows += [f"- {_span(each.path)}: {_span(each.reason)}" for each in review.not_reviewed]
    return "\n".join(rows)


def _message(text: str) -> dict[str, str]:
    """SARIF reads brackets as links, and braces as placeholders."""
    text = re.sub(r"[\\\[\]]", r"\\\g<0>", _seen(text))
    return {"text": text.replace("{", "{{").replace("}", "}}")}


def _locations(path: str, **more: Any) -> list[dict[str, Any]]:
    return [{"physicalLocation": {"artifactLocation": {"uri": quote(path)}, **more}}]


def _result(file: FileReview) -> dict[str, Any]:
    line = file.evidence.line if file.evidence else 1
    return {
        "ruleId": file.risk,
        "level": _LEVELS[file.evidence.severity] if file.evidence else "warning",
        "rank": round(100 * file.probability, 2),
        "message": _message(f"{_grade(file).capitalize()}. {file.summary}"),
        "locations": _locations(file.path, region={"startLine": line}),
        "partialFingerprints": {"adjudge/v1": digest([file.path, file.risk, _hunk(file)[1:]])},
        "properties": file.model_dump(include={"risks", "profile", "reviewers", "verdict_id"}),
    }


def as_sarif(review: CodeReview) -> dict[str, Any]:
    rules = [
        {"id": risk, "shortDescription": {"text": f"{risk.replace('_', ' ').capitalize()} risk"}}
        for risk in RISKS
    ]
    notes = [
        {
            "level": "error" if each.failed else "note",
            "message": _message(f"Not reviewed. {each.reason}"),
            "locations": _locations(each.path),
        }
        for each in review.not_reviewed
    ]
    is_whole = not any(each.failed for each in review.not_reviewed)
    run = {
        "tool": {"driver": {"name": "Adjudge", "version": __version__, "rules": rules}},
        "invocations": [{"executionSuccessful": is_whole, "toolExecutionNotifications": notes}],
        "results": [*map(_result, review.flagged)],
    }
    schema = "https://json.schemastore.org/sarif-2.1.0.json"
    return {"$schema": schema, "version": "2.1.0", "runs": [run]}
