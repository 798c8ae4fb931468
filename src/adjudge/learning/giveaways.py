"""Finds fields that give the label away, such as an assignee that was set after the decision."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from typing import Any

from adjudge.learning.fields import Flat, category, columns, flatten, kind_of
from adjudge.models.text import spaced

MIN_LABELS = 20
MOST_CASES = 20_000


def giveaways(states: Sequence[Any], labels: Sequence[str | None]) -> dict[str, str]:
    """Why each suspect field is one. A label of None stands for an unlabelled case."""
    step = max(1, len(states) // MOST_CASES)
    cases = [(flatten(s), label) for s, label in zip(states[::step], labels[::step], strict=True)]
    labelled = [(state, label) for state, label in cases if label is not None]
    waiting = [state for state, label in cases if label is None]
    found = columns([state for state, _ in labelled])
    if len(labelled) < MIN_LABELS or len(found) < 2:
        return {}
    texts = [path for path, values in found.items() if kind_of(values) == "text"]
    suspects = {}
    for path, values in found.items():
        in_waiting = sum(path in state for state in waiting) / max(1, len(waiting))
        if len(waiting) >= 10 and in_waiting <= 0.2 * len(values) / len(labelled) >= 0.1:
            suspects[path] = "it is filled in on labelled rows, and hardly on the others"
        elif texts == [path]:
            continue  # the only text is the case itself
        elif share := _predicts(path, labelled):
            suspects[path] = f"its value alone gives the label on {share:.0%} of rows"
        elif path in texts and (share := _names(path, labelled)):
            suspects[path] = f"it names the label on {share:.0%} of rows"
    return suspects


def _predicts(path: str, labelled: Sequence[tuple[Flat, str]]) -> float:
    """How often the other rows with the same value have this row's label, if that is uncanny."""
    by_value: defaultdict[str, Counter[str]] = defaultdict(Counter)
    for state, label in labelled:
        by_value[category(state.get(path))][label] += 1
    right = 0
    for counts in by_value.values():
        (_, most), (_, next_most) = [*counts.most_common(2), ("", 0)][:2]
        right += most if most - 1 > next_most else 0
    share = right / len(labelled)
    guessing = max(Counter(label for _, label in labelled).values()) / len(labelled)
    return share if share - guessing > 0.75 * (1 - guessing) > 0 else 0.0


def _names(path: str, labelled: Sequence[tuple[Flat, str]]) -> float:
    def share(pairs: Any) -> float:
        return float(sum(name in text for text, name in pairs)) / len(labelled)

    texts = [category(state.get(path, "")).replace("_", " ") for state, _ in labelled]
    names = [spaced(label).casefold() for _, label in labelled]
    own = share(zip(texts, names, strict=True))
    by_chance = share(zip(texts, reversed(names), strict=True))
    return own if own > 0.8 and by_chance < 0.75 * own else 0.0
