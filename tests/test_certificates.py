"""The statistics, with no model."""

import statistics
from types import SimpleNamespace

import numpy as np
import pytest
import simulation
from hypothesis import given
from hypothesis import strategies as st

from adjudge.decisions.evidence import in_draw_order
from adjudge.learning import ridge, watch
from adjudge.learning.certificates import Bounds, Trial, certify, plan
from adjudge.learning.head import kernel
from adjudge.learning.risk import cases_needed, risk_of_attempt
from adjudge.models.engine.encoders import unit


def trial(*groups):
    """Each group is a count, a sureness, the chosen outcome and the true one."""
    rows = [rest for count, *rest in groups for _ in range(count)]
    return Trial(*(np.array(column) for column in zip(*rows, strict=True)))


def test_the_bound_is_broken_in_at_most_5_percent_of_1000_lives():
    certified, broken = np.sum([simulation.life(seed) for seed in range(1000)], axis=0)
    assert broken <= 50
    assert certified >= 100


def test_the_simulation_catches_looking_again_with_no_correction():
    lives = [simulation.life(seed, risk=lambda _: 0.15) for seed in range(200)]
    assert sum(broken for _, broken in lives) > 10


def test_all_attempts_together_risk_5_percent():
    assert 0.0499 < sum(map(risk_of_attempt, range(1, 10_000))) <= 0.05


@given(st.floats(0.01, 0.3), st.integers(1, 30))
def test_the_cases_needed_pass_and_one_fewer_does_not(bound, attempt):
    risk = risk_of_attempt(attempt)
    needed = cases_needed(bound, risk)
    for count, passes in ((needed, True), (needed - 1, False)):
        result = certify(trial((count, 1.0, "a", "a")), {0.5: 1}, Bounds(bound), risk)
        assert (result.objection is None) == passes


def test_testing_stops_at_the_first_failure():
    cases = trial((100, 0.99, "a", "a"), (9, 0.9, "b", "a"), (2000, 0.8, "a", "a"))
    assert certify(cases, {0.95: 1, 0.85: 0, 0.5: 0}, Bounds(0.05), 0.04).threshold == 0.95


def test_always_allowing_is_refused_where_harm_is_rare():
    cases = trial((1940, 0.97, "allow", "allow"), (60, 0.97, "allow", "deny"))
    assert "missed 60 of 60" in certify(cases, {0.5: 1}, Bounds(0.05), 0.04).objection


def test_max_miss_bounds_one_outcome():
    cases = trial((2000, 0.99, "ok", "ok"), (180, 0.99, "bad", "bad"), (20, 0.7, "ok", "bad"))
    planned = {0.9: 1, 0.6: 0}
    assert certify(cases, planned, Bounds(0.05), 0.04).threshold == 0.6
    assert certify(cases, planned, Bounds(0.05, {"bad": 0.05}), 0.04).threshold == 0.9
    assert "0 of 0" in certify(cases, planned, Bounds(0.05, {"rare": 0.05}), 0.04).objection


@given(st.lists(st.tuples(st.sampled_from([-1, 0.3, 0.9, 1]), st.booleans()), max_size=200))
def test_any_plan_spends_the_risk_once_and_runs_from_strict_to_loose(rows):
    sureness = np.array([sure for sure, _ in rows], float)
    rehearsal = Trial(sureness, np.array([right for _, right in rows]), np.ones(len(rows), bool))
    planned = plan(rehearsal, 300, Bounds(0.05), 0.04)
    assert sum(planned.values()) == pytest.approx(1)
    assert list(planned) == sorted(planned, reverse=True) and min(planned) >= 0


def test_a_drift_to_25_percent_is_seen_within_30_audits_and_a_sound_model_is_left_alone():
    waits = [simulation.audits_until_withdrawal(seed, 0.25) for seed in range(500)]
    assert statistics.median(waits) <= 30
    assert sum(bool(simulation.audits_until_withdrawal(s, 0.025, 500)) for s in range(200)) <= 2


def test_the_watch_sees_misses_that_the_overall_error_hides():
    audits = ([("ok", "ok")] * 99 + [("ok", "bad")]) * 6
    assert watch.objection(audits, 0.05, {}) is None
    assert "'bad' were missed" in watch.objection(audits, 0.05, {"bad": 0.05})


def test_skipping_audits_cannot_help():
    def counted(skips):
        drawn = [SimpleNamespace(truth=None if skips(n) else "a") for n in range(300)]
        return [each.truth for each in in_draw_order(drawn, 0.05)]

    assert counted(lambda n: n % 10 == 9) == ["a"] * 9
    assert counted(lambda n: n >= 200) == ["a"] * 200
    assert counted(lambda n: n == 3) == ["a"] * 3 + [None] + ["a"] * 296


@pytest.mark.parametrize("landmarks", [60, 25])
def test_closed_form_scores_equal_really_leaving_a_case_out(landmarks):
    rng = np.random.default_rng(0)
    x = unit(rng.normal(size=(60, 8))).astype(np.float32)
    targets = np.eye(3, dtype=np.float32)[rng.integers(3, size=60)]
    basis = x if landmarks == len(x) else x[:landmarks]
    _, scores = ridge.fit(x, targets, basis, 0.1)
    for row in (0, 59):
        rest = np.delete(x, row, 0)
        used = rest if basis is x else basis
        coefficients, _ = ridge.fit(rest, np.delete(targets, row, 0), used, 0.1)
        assert kernel(x[row : row + 1] @ used.T) @ coefficients == pytest.approx(
            scores[[row]], abs=1e-3
        )
