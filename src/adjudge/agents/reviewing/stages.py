"""The review: facts, risks and profile, then evidence and severity, then routing."""

from collections.abc import Sequence
from dataclasses import dataclass

from adjudge.agents.advice import State, chance, consult
from adjudge.agents.reviewing import credentials, lexing, passages
from adjudge.agents.reviewing.diffs import FileDiff
from adjudge.agents.reviewing.facts import Fact
from adjudge.agents.reviewing.kinds import is_generated, kind_of
from adjudge.agents.reviewing.owners import Owners
from adjudge.agents.reviewing.passages import MOST_FACTS, Passage
from adjudge.agents.reviewing.reading import Reading, changes_code
from adjudge.agents.reviewing.results import (
    RISKS,
    SEVERITIES,
    CodeReview,
    Evidence,
    FileReview,
    Observation,
    Omission,
)
from adjudge.errors import InvalidInput, ModelError, NotFound
from adjudge.records import Verdict
from adjudge.service import Adjudge

FILE_DECISION, EVIDENCE_DECISION = "code-review-file", "code-review-evidence"
MOST_PARTS = 12  # of one file, for the model. Code reads them all
NOISE = 0.02  # below this, the model cannot tell files apart, so their facts order them

Rated = tuple[FileReview, list[Passage]]


@dataclass
class _Read:
    file: FileDiff
    facts: list[Fact]
    parts: list[list[Passage]]


def review(judge: Adjudge, files: Sequence[FileDiff], owners: Owners, least: float) -> CodeReview:
    omissions: list[Omission] = []
    read = _read(files, omissions)
    states = [[*passages.file_states(each.file, each.parts)] for each in read]
    rated: list[Rated] = []
    for each, verdicts in zip(read, _ask(judge, FILE_DECISION, states), strict=True):
        if isinstance(verdicts, str):
            omissions.append(Omission(path=each.file.path, reason=verdicts, failed=True))
        else:
            rated.append(_rate(each, verdicts, owners, least))
    _add_evidence(judge, [each for each in rated if each[0].flagged], omissions)
    leads = {each.file.path: _leads(each) for each in read}
    ranked = sorted((each for each, _ in rated), key=lambda each: each.path)
    ranked.sort(
        key=lambda f: (max(f.probability, NOISE), leads[f.path], f.probability), reverse=True
    )
    return CodeReview(files=ranked, not_reviewed=omissions)


def _leads(read: _Read) -> tuple[float, bool, bool]:
    """What code can say of files that the model cannot tell apart."""
    is_source = kind_of(read.file) == "source"
    strongest = read.facts[0].strength if read.facts else 0
    return strongest, is_source and changes_code(read.file, "-"), is_source


def _read(files: Sequence[FileDiff], omissions: list[Omission]) -> list[_Read]:
    wanted = []
    for file in files:
        if file.damage:  # what is left of it is still read
            omissions.append(Omission(path=file.path, reason=file.damage, failed=True))
        if reason := _reason_to_skip(file):
            omissions += [Omission(path=file.path, reason=reason)] * (not file.damage)
            continue
        credentials.hide_in(file)
        try:
            lexing.read(file)
        except Exception as error:  # any of hundreds of lexers, on any text
            reason = f"Its language could not be read ({type(error).__name__})."
            omissions.append(Omission(path=file.path, reason=reason, failed=True))
        else:
            wanted.append(file)
    reading, read = Reading(wanted), []
    for file in wanted:
        facts = reading.facts(file)
        parts = passages.parts(file, facts)
        if len(parts) > MOST_PARTS:
            reason = f"Code read all of it, but a model only {MOST_PARTS} of {len(parts)} parts."
            omissions.append(Omission(path=file.path, reason=reason))
        read.append(_Read(file, facts, parts[:MOST_PARTS]))
    return read


def _reason_to_skip(file: FileDiff) -> str:
    if file.binary:
        return "Binary."
    if is_generated(file):
        return "Generated, vendored or a lock file."
    if file.hunks or file.old_mode:
        return ""
    return f"{file.status.title()} from {file.old_path} unchanged." if file.old_path else "Empty."


def _ask(
    judge: Adjudge, decision: str, groups: Sequence[Sequence[State]]
) -> list[list[Verdict] | str]:
    """Each file's verdicts, or why it has none. After a refusal, files are asked one by one."""
    try:
        verdicts = iter(consult(judge, decision, [state for each in groups for state in each]))
    except NotFound:
        raise
    except (InvalidInput, ModelError) as error:
        if len(groups) == 1:
            return [credentials.hide(str(error))]
        return [result for each in groups for result in _ask(judge, decision, [each])]
    needed = {*RISKS, "profile"} if decision == FILE_DECISION else {"evidence", "severity"}
    return [
        next((f"No answer. {each.reason}" for each in own if needed - each.answers.keys()), own)
        for own in ([next(verdicts) for _ in each] for each in groups)
    ]


def _rate(read: _Read, verdicts: list[Verdict], owners: Owners, least: float) -> Rated:
    """A file is as risky as its riskiest part."""
    matrix = [{risk: round(chance(each, risk), 4) for risk in RISKS} for each in verdicts]
    worst = max(range(len(matrix)), key=lambda index: max(matrix[index].values()))
    risks = {risk: max(row[risk] for row in matrix) for risk in RISKS}
    risk, file = max(risks, key=risks.__getitem__), read.file
    lines = {(f.field, f.says, f.line.number if f.line else None): None for f in read.facts}
    rated = FileReview(
        path=file.path,
        old_path=file.old_path or None,
        status=file.status,
        profile=verdicts[worst].answers["profile"].top,
        risk=risk,
        probability=risks[risk],
        risks=risks,
        flagged=risks[risk] >= least,
        facts=[Observation(field=f, says=s, line=n) for f, s, n in [*lines][:MOST_FACTS]],
        reviewers=list(dict.fromkeys(owners.of(file.path) + owners.of(file.old_path or file.path))),
        verdict_id=verdicts[worst].id,
    )
    return rated, read.parts[worst]


def _add_evidence(judge: Adjudge, flagged: Sequence[Rated], omissions: list[Omission]) -> None:
    states = [[passages.evidence_state(f.path, f.risk, f.probability, part)] for f, part in flagged]
    for (file, part), found in zip(flagged, _ask(judge, EVIDENCE_DECISION, states), strict=True):
        if isinstance(found, str):
            omissions.append(Omission(path=file.path, reason=f"No evidence: {found}", failed=True))
            continue
        answers = found[0].answers
        passage = passages.candidates(part)[answers["evidence"].top]
        file.evidence = Evidence(
            line=passage.line,
            diff=passage.text,
            severity=SEVERITIES[min(int(answers["severity"].top), len(SEVERITIES) - 1)],
            verdict_id=found[0].id,
        )
