"""Watches a certificate in use, with a cumulative-sum test (Page, 1954) on its audits.

It is worked out afresh from the audits since the last withdrawal, so no refit or restart resets it.
"""

import math
from collections.abc import Iterable, Mapping, Sequence

ALARM = 5.0  # the log likelihood ratio, of three times the bound against the bound


def alarm(wrong: Iterable[bool], bound: float) -> tuple[int, int] | None:
    """The errors and the audits in the first run that shows the error rate has risen."""
    risen = min(3 * bound, (1 + bound) / 2)
    on_error, on_success = math.log(risen / bound), math.log((1 - risen) / (1 - bound))
    evidence, errors, audits = 0.0, 0, 0
    for is_wrong in wrong:
        evidence += on_error if is_wrong else on_success
        errors, audits = errors + is_wrong, audits + 1
        if evidence <= 0:
            evidence, errors, audits = 0.0, 0, 0
        elif evidence >= ALARM:
            return errors, audits
    return None


def objection(
    audits: Sequence[tuple[str, str]],
    max_error: float,
    max_miss: Mapping[str, float],
    by_teacher: bool = False,
) -> str | None:
    """Each audit is the accepted outcome ('' if none) and the true one."""
    if run := alarm((claim != truth for claim, truth in audits if claim), max_error):
        what = "checks disagreed with the teacher" if by_teacher else "audited verdicts were wrong"
        return f"{run[0]} of a run of {run[1]} {what}"
    for outcome, bound in max_miss.items():
        misses = (claim not in ("", outcome) for claim, truth in audits if truth == outcome)
        if run := alarm(misses, bound):
            return f"{run[0]} of {run[1]} audited cases of {outcome!r} were missed"
    return None
