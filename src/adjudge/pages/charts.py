"""The geometry of the plots. The macros in parts.html draw them as SVG."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

WIDTH, HEIGHT = 380, 230
LEFT, RIGHT, TOP, BOTTOM = 52, 16, 12, 44


@dataclass(frozen=True)
class Frame:
    """Both axes start at zero."""

    most_x: float
    most_y: float
    width = WIDTH
    height = HEIGHT

    def x(self, value: float) -> float:
        return round(LEFT + min(1, value / self.most_x) * (WIDTH - LEFT - RIGHT), 1)

    def y(self, value: float) -> float:
        return round(HEIGHT - BOTTOM - min(1, value / self.most_y) * (HEIGHT - TOP - BOTTOM), 1)

    def line(self, points: Sequence[tuple[float, float]]) -> str:
        return " ".join(f"{self.x(float(x))},{self.y(y)}" for x, y in points)


def round_top(largest: float) -> float:
    """The end of an axis with four even steps."""
    power = 10 ** math.floor(math.log10(largest / 4 or 1))
    return float(4 * next(s * power for s in (1, 2, 5, 10) if 4 * s * power >= largest))
