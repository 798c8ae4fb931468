"""What a review returns."""

from pydantic import BaseModel

RISKS = ("correctness", "security", "reliability", "compatibility", "test_gap")
SEVERITIES = ("note", "minor", "major", "critical")


class Observation(BaseModel):
    field: str
    says: str
    line: int | None


class Evidence(BaseModel):
    line: int
    diff: str
    severity: str
    verdict_id: str


class FileReview(BaseModel):
    path: str
    old_path: str | None
    status: str
    profile: str
    risk: str  # the likeliest
    probability: float
    risks: dict[str, float]
    flagged: bool
    facts: list[Observation]
    evidence: Evidence | None = None  # of a flagged file
    reviewers: list[str]
    verdict_id: str

    @property
    def summary(self) -> str:
        said = list(dict.fromkeys(each.says for each in self.facts))[:3]
        return ". ".join(said or ["No pattern matched; this is the model's reading"]) + "."


class Omission(BaseModel):
    path: str
    reason: str
    failed: bool = False


class CodeReview(BaseModel):
    files: list[FileReview]  # riskiest first
    not_reviewed: list[Omission]

    @property
    def flagged(self) -> list[FileReview]:
        return [each for each in self.files if each.flagged]

    def fails(self, severity: str = "major") -> bool:
        """Whether a finding is at least that severe, or a file could not be reviewed."""
        grave = SEVERITIES[SEVERITIES.index(severity) :]
        found = any(each.evidence and each.evidence.severity in grave for each in self.files)
        return found or any(each.failed for each in self.not_reviewed)
