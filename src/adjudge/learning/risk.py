"""How the 5% risk of a false certificate is spread over a decision's attempts."""

import math

RISK = 0.05
FIRST = 0.04


def risk_of_attempt(attempt: int, *, taught: bool = False) -> float:
    """Sums to 0.05 over attempts 1, 2, 3..., so looking again cannot wear the guarantee down.

    Most goes to the first, when labels are fewest. A teacher's labels keep coming, so there
    the later attempts matter as much.
    """
    if taught:
        return RISK * 3 / ((attempt + 2) * (attempt + 3))
    return FIRST if attempt == 1 else (RISK - FIRST) / ((attempt - 1) * attempt)


def cases_needed(bound: float, risk: float) -> int:
    """The fewest accepted cases that prove the bound, if none of them is wrong."""
    return math.ceil(math.log(risk) / math.log(1 - bound))
