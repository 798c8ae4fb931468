"""Tells whether a state is in a language other than English."""

import re
from collections.abc import Iterator
from functools import cache, lru_cache
from typing import Any

import numpy as np

SAMPLES, SAMPLE_CHARACTERS = 12, 240
FOREIGN_SHARE = 0.34  # of the letters: a name or an address does not make a state foreign
LIKELIER_THAN_ENGLISH = 8
# "zxx" is code and the like. Nigerian Pidgin is what terse English is often taken for.
_AS_ENGLISH = ("en", "zxx", "pcm")
_PLAINLY_ENGLISH = re.compile(
    r"\b(?:the|and|of|to|you|your|my|it|that|this|with|for|have|has|not|what|how|why|when|where"
    r"|can|please|are|be|been|from|they|we|would|should|there|about|but|i'm|don't)\b"
)
_WORD = re.compile(r"[^\x00-\x40\[-`{-~]+(?:['-]\w+)?[.,!?:;]*")
_OTHER_SCRIPT = re.compile(r"[^\W\d\x00-\u036f\u1e00-\u1fff\ufb00-\ufb06\U0001d400-\U0001d7ff]{2,}")
_NAMING_KEY = re.compile(r"name|author|customer|user|sender|company|address|street|city|country")
_PARTICLES = frozenset(("de", "del", "la", "da", "di", "dos", "van", "von", "der", "den", "bin"))


def is_foreign(state: Any) -> bool:
    texts = list(_texts(state, ""))
    sizes = np.array([len(text.encode(errors="replace")) for text in texts])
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


def _texts(value: Any, key: str) -> Iterator[str]:
    """Ids, codes and names are in no language, so they count for neither side."""
    if isinstance(value, str):
        words = value.split(maxsplit=5)
        is_code = len(words) == 1 and value.isascii()
        is_short = len(words) < 5 and len(value) < (40 if len(words) > 1 else 5)
        if words and not is_code and not (is_short and _is_name(words, key)):
            yield value
    elif isinstance(value, dict):
        for name, each in value.items():
            yield from _texts(each, name)
    elif isinstance(value, list):
        for each in value:
            yield from _texts(each, key)


def _is_name(words: list[str], key: str) -> bool:
    if _NAMING_KEY.search(key[-20:].lower()) and not any(word.islower() for word in words):
        return True
    return len(words) > 1 and all(word.istitle() for word in words) and words[-1][-1].isalpha()


@lru_cache(maxsize=64)
def _is_foreign(text: str) -> bool:
    tokens = [token for token in text.split() if "://" not in token]
    text = " ".join(tokens)
    plain = _PLAINLY_ENGLISH.findall(text.lower())
    script = "".join(_OTHER_SCRIPT.findall(text))
    if len(script.encode()) > FOREIGN_SHARE * len(text.encode(errors="replace")):
        return True
    # "To" is Polish and Czech as well.
    if 5 * len(plain) >= len(tokens) and (text.isascii() or set(plain) != {"to"}):
        return False
    letters = sum(len(token) for token in tokens if _WORD.fullmatch(token))
    has_flags = text.isascii() and any(re.match("--?[a-zA-Z]", token) for token in tokens)
    if has_flags or 2 * letters <= sum(map(len, tokens)):
        return False  # code, a log or a table
    common = [token for token in tokens[1:] if not token.istitle()]
    if _PARTICLES.issuperset(common) or (text.isascii() and len(tokens) < 3):
        return False  # too short to tell from a name
    # Names pull English towards their own language, so it must be foreign without them too.
    return _seems_foreign(text) and _seems_foreign(" ".join([tokens[0], *common]))


def _seems_foreign(text: str) -> bool:
    ranked = _identifier().rank(text)
    english = sum(share for language, share in ranked if language in _AS_ENGLISH)
    return bool(ranked[0][1] > LIKELIER_THAN_ENGLISH * english)


@cache
def _identifier() -> Any:
    """Loaded only for a text that the plainer tests leave open, as that takes half a second."""
    from py3langid.langid import MODEL_FILE, LanguageIdentifier

    return LanguageIdentifier.from_model_file(MODEL_FILE, norm_probs=True)
