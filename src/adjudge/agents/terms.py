"""Shared words: what embeddings blur, such as a file's name or an error code."""

import math
import re
from collections import Counter
from collections.abc import Collection, Iterable, Sequence
from functools import lru_cache

from snowballstemmer import stemmer

UNSPACED = "\u0e00-\u0e7f\u3040-\u30ff\u3400-\u9fff"  # Thai, Japanese and Chinese
_WORD = re.compile(
    rf"[A-Z]{{2,40}}(?![a-z])|[A-Z]?[a-z]{{1,40}}|\d{{1,40}}|[^\W\d_A-Za-z{UNSPACED}]{{1,40}}"
)
_PAIR = re.compile(f"(?=([{UNSPACED}]{{2}}))")
_COMMON = frozenset(
    """a about after all also am an and any are as at be been before but by can could did do does
    for from had has have how i if in into is it its just ll me my no not now of on one or our out
    please s should so some t than that the their them then there these they this to too up us ve
    was we were what when where which while who why will with would you your""".split()  # noqa: SIM905
)


@lru_cache(maxsize=50_000)
def _stem(word: str) -> str:
    return str(stemmer("english").stemWord(word))  # a stemmer cannot be shared between threads


def terms(text: str) -> set[str]:
    """`retryFailedJobs` and "retrying failed jobs" give the same."""
    found = {_stem(w) for w in map(str.lower, set(_WORD.findall(text))) if w not in _COMMON}
    return found if text.isascii() else found.union(_PAIR.findall(text))


def words(text: str) -> list[str]:
    """In a script without spaces, two characters count as one."""
    return re.findall(rf"[{UNSPACED}]{{1,2}}|[^\s{UNSPACED}]+", text)


class Rarity:
    """Weighs a term by how few of these documents have it: from 1 down towards 0."""

    def __init__(self, documents: Sequence[Iterable[str]]):
        self._counts = Counter(term for each in documents for term in each)
        self._size = len(documents) + 1

    def of(self, found: Collection[str]) -> float:
        scale = math.log(self._size + 1)
        return math.fsum(math.log((self._size + 1) / (self._counts[t] or 1)) for t in found) / scale


def share(part: Collection[str], whole: Collection[str]) -> float:
    """Of the terms in `part`, the share that `whole` has too."""
    return round(sum(each in whole for each in part) / len(part), 3) if part else 0.0
