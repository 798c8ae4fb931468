"""`CodeReviewer`: ranks the files of a change by risk. It is advisory, and is recorded."""

import os
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from adjudge.agents.advice import Advisor
from adjudge.agents.reviewing import diffs, git, stages
from adjudge.agents.reviewing.owners import Owners
from adjudge.agents.reviewing.results import RISKS, SEVERITIES, CodeReview, FileReview
from adjudge.errors import InvalidInput
from adjudge.records import Receipt

__all__ = ["RISKS", "SEVERITIES", "CodeReview", "CodeReviewer", "FileReview"]

THRESHOLD = 0.5

Folder = str | os.PathLike[str]


class CodeReviewer(Advisor):
    """`repo` is where git runs and CODEOWNERS is sought. With `url`, a server decides."""

    def __init__(self, dir: Folder | None = None, *, repo: Folder = ".", **server: Any):
        self._repo = Path(repo)
        if not self._repo.is_dir():
            raise InvalidInput(f"{repo} is not a folder.")
        super().__init__(dir, **server)

    def review(self, diff: str | bytes, *, threshold: float = THRESHOLD) -> CodeReview:
        """Review a unified diff. A file is flagged if one of its risks is at least that likely."""
        if not isinstance(diff, str | bytes):
            raise InvalidInput("Give the diff itself, as text or bytes.")
        if not 0 <= threshold <= 1:
            raise InvalidInput("The threshold must be from 0 to 1.")
        owners = Owners.of_folder(git.root(self._repo) or self._repo)
        return stages.review(self.adjudge, diffs.parse(diff), owners, threshold)

    def review_git(
        self, revisions: str | None = None, *, staged: bool = False, threshold: float = THRESHOLD
    ) -> CodeReview:
        """Review a range, the staged changes, or else all uncommitted changes to tracked files."""
        return self.review(git.changes(self._repo, revisions, staged=staged), threshold=threshold)

    def correct(self, verdict_id: str, risks: Iterable[str], note: str | None = None) -> Receipt:
        """Label a file's verdict with the risks that it really has. None means that it is fine."""
        real = {risks} if isinstance(risks, str) else set(risks)
        if unknown := sorted(real - {*RISKS}):
            raise InvalidInput(f"{unknown[0]!r} is not a risk. They are: {', '.join(RISKS)}.")
        return self.adjudge.label(verdict_id, {risk: risk in real for risk in RISKS}, note=note)

    def correct_severity(self, verdict_id: str, severity: str) -> Receipt:
        """Label the verdict of a finding's evidence."""
        if severity not in SEVERITIES:
            raise InvalidInput(f"{severity!r} is not one of {', '.join(SEVERITIES)}.")
        return self.adjudge.label(verdict_id, {"severity": SEVERITIES.index(severity)})
