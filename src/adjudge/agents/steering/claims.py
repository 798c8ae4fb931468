"""Checks claims against a source or a transcript."""

import re
from collections.abc import Sequence
from typing import Any

from adjudge.agents.steering.requirements import sentences
from adjudge.agents.terms import Rarity, terms
from adjudge.ledger.masking import mask

PASSAGE_CHARACTERS = 700
EVIDENCE_CHARACTERS = 1500
_CHECKABLE = re.compile(
    r"\d|\b(?:pass(?:ed|es|ing)|tests? pass|succe(?:eded|ssful(?:ly)?)"
    r"|(?:I|we)(?:['\u2019]ve| have)? "
    r"(?:\w+ly |also |now |just )?(?:\w+ed|ran|sent|wrote|written|built|made|found|paid)"
    r"|(?:has|have) been|was|were|(?:is|are) now)\b",
    re.IGNORECASE,
)


def claims_in(answer: str) -> list[str]:
    """Sentences that give a figure, or say that something happened. Code is left out."""
    text = "\n".join(mask(answer).split("```")[::2])
    found = (re.sub(r"^(?:[-*#]+|\d+[.)]) +", "", each) for each in sentences(text))
    return [s for s in found if not s.endswith(("?", ":", "\uff1f")) and _CHECKABLE.search(s)]


def states(claims: Sequence[str], source: Sequence[str]) -> list[dict[str, Any]]:
    """Each claim with the passages that bear most on it, from anywhere in the source."""
    # Masked whole: one passage of a private key cannot be recognised.
    passages = [passage for each in source for passage in _passages(mask(each))] if claims else []
    own = [terms(each) for each in passages]
    rarity = Rarity(own)
    found = []
    for claim in claims:
        wanted = terms(claim)
        ranked = sorted(range(len(own)), key=lambda i: (-rarity.of(own[i] & wanted), -i))
        chosen, room = [], EVIDENCE_CHARACTERS
        for index in ranked:
            if (room := room - len(passages[index])) < 0:
                break
            chosen.append(index)
        evidence = "\n".join(passages[index] for index in sorted(chosen))
        found.append({"claim": claim, "source": evidence})
    return found


def _passages(text: str) -> list[str]:
    size = PASSAGE_CHARACTERS
    found = [""]
    for each in sentences(text):
        for part in (each[start : start + size] for start in range(0, len(each), size)):
            if len(found[-1]) + len(part) >= size:
                found.append("")
            found[-1] += f"\n{part}"
    return [each.strip() for each in found if each]
