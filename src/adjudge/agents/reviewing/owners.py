"""Routes a file to its reviewers."""

import re
from pathlib import Path

from pathspec import GitIgnoreSpec

from adjudge.agents.reviewing.diffs import decode
from adjudge.errors import InvalidInput

PLACES = (".github/CODEOWNERS", "CODEOWNERS", "docs/CODEOWNERS", ".gitlab/CODEOWNERS")
_SECTION = re.compile(r"\^?\[[^\]]+\](?:\[\d+\])?(?=\s|$)")


class Owners:
    """The last matching line wins; in GitLab's form, the last of each section."""

    def __init__(self, text: str = ""):
        self._sections: list[list[tuple[GitIgnoreSpec, int, list[str]]]] = [[]]
        defaults: list[str] = []
        for row in text.splitlines():
            row = re.split(r"(?:^|\s)#", row, maxsplit=1)[0].strip()
            if section := _SECTION.match(row):
                self._sections.append([])
                defaults = row[section.end() :].split()
            elif row and not row.startswith("!"):
                pattern, *names = re.split(r"(?<!\\)\s+", row)
                try:
                    spec = GitIgnoreSpec.from_lines([pattern])
                except ValueError:
                    continue  # as GitHub does
                # Unlike in .gitignore, `docs/*` does not reach into folders.
                is_flat = pattern.endswith("/*") and "**" not in pattern
                depth = pattern.lstrip("/").count("/") if is_flat else -1
                self._sections[-1].append((spec, depth, names or defaults))

    @classmethod
    def of_folder(cls, root: Path) -> "Owners":
        file = next((root / each for each in PLACES if (root / each).is_file()), None)
        try:
            return cls(decode(file.read_bytes()) if file else "")
        except OSError as error:
            raise InvalidInput(f"Cannot read {file}: {error.strerror}.") from None

    def of(self, path: str) -> list[str]:
        found: list[str] = []
        for rules in self._sections:
            for spec, depth, names in reversed(rules):
                if depth in (-1, path.count("/")) and spec.match_file(path):
                    found += names
                    break
        return list(dict.fromkeys(found))
