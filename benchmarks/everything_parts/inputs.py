"""Seeded inputs. A row never gets one twice, so no cache or stored verdict can answer it."""

import random
from functools import cache
from pathlib import Path

from common import rows

BENCHMARKS = Path(__file__).parents[1]


class Spent(Exception):
    pass


@cache
def _read(folder, name, splits):
    return [row for split in splits for row in rows(folder, name, split)]


class Draw:
    """Equal seeds deal equal decks, so a feature's interfaces start with the same inputs."""

    def __init__(self, data, seed, folder, stack):
        self.data, self.folder, self.stack = data, folder, stack
        self.lot, self._seed, self._decks = random.Random(seed), seed, {}

    def _deal(self, key, pool, count):
        if key not in self._decks:
            cards = pool()
            self._decks[key] = random.Random(f"{self._seed} {key}").sample(cards, len(cards))
        if count > len(deck := self._decks[key]):
            raise Spent(f"{key} has too few cases left")
        return [deck.pop() for _ in range(count)]

    def rows(self, name, count, splits=("train", "test")):
        """Of a set in DATA."""
        return self._deal(name, lambda: _read(self.data, name, splits), count)

    def case(self, folder, name="", keep=lambda _: True):
        """Of the benchmarks' own model-labelled cases."""
        splits = tuple(f"{name}_{each}".lstrip("_") for each in ("tuning", "held_out"))
        pool = _read(BENCHMARKS, folder, splits)
        return self._deal(f"{folder} {name}", lambda: [*filter(keep, pool)], 1)[0]

    def token(self):
        return f"{self.lot.getrandbits(48):012x}"

    def words(self, count):
        """Running English: passages, one after another."""
        found = []
        while len(found) < count:
            found += self.rows("boolq", 1)[0]["state"]["passage"].split()
        return " ".join(found[:count])

    def queries(self, count):
        """Labelled BANKING77 test queries, which no project learned from, each made unique."""
        chosen = self.lot.choices(_read(self.data, "banking77", ("test",)), k=count)
        numbers = self._deal("numbers", lambda: range(500_000), count)
        return [
            {"id": str(n), "state": f"{row['state']} ({n})", "expected": row["expected"]}
            for n, row in zip(numbers, chosen, strict=True)
        ]
