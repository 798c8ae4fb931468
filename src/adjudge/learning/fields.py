"""Sorts a state's fields into text, numbers and categories, and encodes the last two."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from pydantic import BaseModel

from adjudge.content import is_blank
from adjudge.models.engine.encoders import Floats
from adjudge.models.text import render

Flat = dict[str, Any]

ALWAYS_PRESENT = 0.95
MAX_CATEGORIES = 64
MAX_FIELDS = 200
KNOTS = 17


def flatten(state: Any) -> Flat:
    """Values by path. Bare text, or a list, has the path ''."""
    return dict(_walk(state, ""))


def _walk(value: Any, path: str) -> Iterator[tuple[str, Any]]:
    if isinstance(value, dict):
        for key, each in value.items():
            yield from _walk(each, f"{path}.{key}" if path else key)
    elif not is_blank(value):
        yield path, render(value) if isinstance(value, list) else value


def is_number(value: Any) -> bool:
    return isinstance(value, int | float) and not isinstance(value, bool) and abs(value) < 1e300


def category(value: Any) -> str:
    return str(value).strip().casefold()


def kind_of(values: Sequence[Any]) -> str:
    """'number', 'category', 'identifier' (such as an address or a time) or 'text'."""
    if sum(map(is_number, values)) >= 0.9 * len(values):
        return "number"
    distinct = set(map(category, values))
    words = sum(len(each.split()) for each in distinct) / len(distinct)
    if all(isinstance(value, bool) for value in values):
        return "category"
    if words <= 3 and len(distinct) <= min(MAX_CATEGORIES, len(values) / 3):
        return "category"
    coded = sum(any(c.isdigit() or c == "@" for c in each) for each in distinct) / len(distinct)
    return "identifier" if words <= 2 and coded > 0.9 and len(values) >= 10 else "text"


def columns(states: Sequence[Flat]) -> dict[str, list[Any]]:
    found = defaultdict(list)
    for state in states:
        for path, value in state.items():
            found[path].append(value)
    return dict(sorted(found.items(), key=lambda item: -len(item[1]))[:MAX_FIELDS])


def bins(states: Sequence[Flat], path: str, *, numeric: bool) -> list[Any]:
    """Each state's value as a category; a number becomes its fifth of the range."""
    values = [state.get(path) for state in states]
    if not numeric:
        return [category(value) for value in values]
    edges = np.quantile([float(v) for v in values if v is not None and is_number(v)], _FIFTHS)
    return [int(np.searchsorted(edges, float(v or 0))) if is_number(v) else -1 for v in values]


_FIFTHS = (0.2, 0.4, 0.6, 0.8)


class Layout(BaseModel):
    """The fields that a head was trained on. It reads no others."""

    text: list[str]
    numbers: dict[str, list[float]]  # quantiles
    categories: dict[str, list[str]]
    expected: list[str]

    @classmethod
    def fit(cls, states: Sequence[Flat], labels: Sequence[int]) -> "Layout":
        found = columns(states)
        kinds = {path: kind_of(values) for path, values in found.items()}
        if len(found) == 1 and not any(kind == "number" for kind in kinds.values()):
            kinds = dict.fromkeys(found, "text")
        text = sorted(path for path in found if kinds[path] == "text")
        coded = [path for path in found if kinds[path] in ("number", "category")]
        # Every field in the kernel dilutes the others, so those with no bearing are left out.
        telling = [
            path
            for path in coded
            if _is_related(bins(states, path, numeric=kinds[path] == "number"), labels)
        ]
        used = telling if telling or text else coded
        text = text if text or used else sorted(found)
        steps = np.linspace(0, 1, KNOTS)
        return cls(
            text=text,
            numbers={
                path: np.unique(
                    np.quantile([float(v) for v in found[path] if is_number(v)], steps)
                ).tolist()
                for path in used
                if kinds[path] == "number"
            },
            categories={
                path: sorted(set(map(category, found[path])))
                for path in used
                if kinds[path] == "category"
            },
            expected=[p for p in text + used if len(found[p]) >= ALWAYS_PRESENT * len(states)],
        )

    @property
    def has_codes(self) -> bool:
        return bool(self.numbers or self.categories)

    def read(self, state: Any) -> Flat:
        """Bare text stands for a sole text field, and the other way round."""
        flat = flatten(state)
        if "" in flat and len(self.text) == 1:
            return {self.text[0]: flat[""]}
        if self.text == [""] and "" not in flat:
            return flat | {"": "\n".join(v for v in flat.values() if isinstance(v, str))}
        return flat

    def lacking(self, state: Flat) -> list[str]:
        def lacks(path: str) -> bool:
            return not is_number(state.get(path)) if path in self.numbers else path not in state

        return [path or "text" for path in self.expected if lacks(path)]

    def text_of(self, state: Flat) -> str:
        return "\n".join(str(state[path]) for path in self.text if path in state)

    def encode(self, states: Sequence[Flat]) -> Floats:
        blocks = []
        for path, knots in self.numbers.items():
            values = [float(s[path]) if is_number(s.get(path)) else np.nan for s in states]
            rank = np.interp(values, knots, np.arange(len(knots)))
            # A thermometer: two values are as alike as the share of steps that they agree on.
            steps = np.clip(rank[:, None] - np.arange(max(1, len(knots) - 1)), 0, 1) * np.pi
            scale = np.sqrt(steps.shape[1])
            blocks += [np.nan_to_num(wave(steps)) / scale for wave in (np.cos, np.sin)]
        for path, known in self.categories.items():
            index = {name: i for i, name in enumerate(known)}
            found = [index.get(category(state.get(path)), len(known)) for state in states]
            blocks.append(np.eye(len(known) + 1)[found])
        count = len(self.numbers) + len(self.categories)
        return (np.hstack(blocks) / np.sqrt(count)).astype(np.float32)  # type: ignore[no-any-return]


def _is_related(values: Sequence[Any], labels: Sequence[int]) -> bool:
    """Pearson's chi-squared test, at about the 1% level."""
    rows, across, n = Counter(values), Counter(labels), len(labels)
    cells = Counter(zip(values, labels, strict=True))
    statistic = n * (sum(c * c / (rows[v] * across[y]) for (v, y), c in cells.items()) - 1)
    freedom = (len(rows) - 1) * (len(across) - 1)
    return bool(freedom and statistic > freedom + 2.5 * (2 * freedom) ** 0.5)
