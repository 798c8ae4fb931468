"""Probabilities over any number of options, from a model that can weigh only a few at a time.

A chat model favours some positions in a list. In the final, each option takes each position once,
and the geometric mean cancels that preference. Larger sets first go through heats, each read
forwards and backwards.
"""

import math
from collections.abc import Callable, Coroutine, Sequence
from typing import Any

import numpy as np

from adjudge.models.upstreams.base import together
from adjudge.models.upstreams.prompts import Option

FINALISTS = 5
FLOOR = 1e-9

Weigh = Callable[[Sequence[Option]], Coroutine[Any, Any, list[float]]]
Weights = dict[Option, float]


async def contest(options: Sequence[Option], weigh: Weigh, most: int, *, rotate: bool) -> Weights:
    """`weigh` takes up to `most` options. Without `rotate`, each list is read in one order."""
    # Sorted, so that the order in which the caller listed them cannot matter.
    options = sorted(options)
    final = min(most, FINALISTS) if rotate else most
    if len(options) == 1:
        return {options[0]: 1.0}
    if len(options) <= final:
        shifts = range(len(options) if rotate else 1)
        return await _mean([options[s:] + options[:s] for s in shifts], weigh)

    count = math.ceil(len(options) / most)
    groups = [options[start::count] for start in range(count)]
    heats = await together(_mean([g, g[::-1]] if rotate else [g], weigh) for g in groups)
    winners = [max(heat, key=heat.__getitem__) for heat in heats]
    behind = {
        option: (winner, weight / heat[winner])
        for heat, winner in zip(heats, winners, strict=True)
        for option, weight in heat.items()
        if option != winner
    }
    closest = sorted(behind, key=lambda option: -behind[option][1])
    runners_up = closest[: max(0, min(final, FINALISTS) - len(winners))]
    result = await contest(winners + runners_up, weigh, most, rotate=rotate)
    # The others keep their distance from their heat's winner.
    weights = {
        option: result[winner] * share for option, (winner, share) in behind.items()
    } | result
    total = sum(weights.values())
    return {option: weight / total for option, weight in weights.items()}


async def _mean(orders: list[list[Option]], weigh: Weigh) -> Weights:
    options = orders[0]
    if len(options) == 1:
        return {options[0]: 1.0}
    found = await together(map(weigh, orders))
    if len(found) == 1:
        return dict(zip(options, found[0], strict=True))
    aligned = [[p[order.index(o)] for o in options] for order, p in zip(orders, found, strict=True)]
    weights = np.exp(np.log(np.maximum(aligned, FLOOR)).mean(axis=0))
    return dict(zip(options, (weights / weights.sum()).tolist(), strict=True))
