"""Tells whether a state is in a language other than English."""

import re
from collections.abc import Iterator
from functools import cache, lru_cache
from typing import Any

import numpy as np

SAMPLES, SAMPLE_CHARACTERS = 12, 240
FOREIGN_SHARE = 0.34  # of the letters: a name or an address does not make a state foreign
LIKELIER_THAN_ENGLISH = 4
# "zxx" is code and the like. Nigerian Pidgin is what terse English is often taken for.
_AS_ENGLISH = ("en", "zxx", "pcm")
_PLAINLY_ENGLISH = re.compile(
    r"\b(?:the|and|of|to|you|your|my|it|that|this|with|for|have|has|not|what|how|why|when|where"
    r"|can|please|are|be|been|from|they|we|would|should|there|about|but|i'm|don't)\b"
)
_WORD = re.compile(r"[^\x00-\x40\[-`{-~]+(?:['-]\w+)?[.,!?:;]*")


def is_foreign(state: Any) -> bool:
    texts = list(_texts(state))
    sizes = np.array([len(text.encode()) for text in texts])
    # Spaced evenly through the whole, so that the cost is the same for a state of any length.
    samples: list[tuple[str, float]] = []
    if len(texts) <= SAMPLES and sizes.sum() <= SAMPLES * SAMPLE_CHARACTERS:
        samples += zip((text[: 2 * SAMPLE_CHARACTERS] for text in texts), sizes, strict=True)
    else:
        ends = sizes.cumsum()
        for place in (np.arange(SAMPLES) + 0.5) * ends[-1] / SAMPLES:
            index = int(np.searchsorted(ends, place))
            start = int(len(texts[index]) * (1 - (ends[index] - place) / sizes[index]))
            start = max(0, start - SAMPLE_CHARACTERS // 2)
            samples.append((texts[index][start : start + SAMPLE_CHARACTERS], 1))
    foreign = sum(weight for text, weight in samples if _is_foreign(text))
    return bool(foreign > FOREIGN_SHARE * sum(weight for _, weight in samples))


def _texts(value: Any) -> Iterator[str]:
    if isinstance(value, str) and value.strip():
        yield value
    elif isinstance(value, dict | list):
        for each in value.values() if isinstance(value, dict) else value:
            yield from _texts(each)


@lru_cache(maxsize=64)
def _is_foreign(text: str) -> bool:
    tokens = text.split()
    letters = sum(len(token) for token in tokens if _WORD.fullmatch(token))
    is_spaced = text.isascii() or len(tokens) * 12 > len(text)
    if text.isascii() and len(tokens) < 3:
        return False  # too short to tell from a name
    has_flags = text.isascii() and any(re.match("--?[a-zA-Z]", token) for token in tokens)
    if has_flags or (is_spaced and 2 * letters <= sum(map(len, tokens))):
        return False  # code, a log or a table
    if 5 * len(_PLAINLY_ENGLISH.findall(text.lower())) >= len(tokens) > 0 and is_spaced:
        return False
    ranked = _identifier().rank(text)
    english = sum(share for language, share in ranked if language in _AS_ENGLISH)
    return bool(ranked[0][1] > LIKELIER_THAN_ENGLISH * english)


@cache
def _identifier() -> Any:
    """Loaded only for a text that the plainer tests leave open, as that takes half a second."""
    from py3langid.langid import MODEL_FILE, LanguageIdentifier

    return LanguageIdentifier.from_model_file(MODEL_FILE, norm_probs=True)
