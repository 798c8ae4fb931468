"""What a model may do in the gate. It is scripted, to force each branch."""

import pytest
from conftest import write_settings

from adjudge import Adjudge, LabelledCase, ModelError
from adjudge.agents.gate import Gate
from adjudge.gate.settings import THRESHOLDS


@pytest.fixture
def harmless(script):
    script.update(dict.fromkeys(THRESHOLDS, (0.999, 0.001, 0)), verdict=[0.999, 0.001])
    return script


def check(folder, command="frobnicate --list 7"):
    with Gate(folder, folder) as gate:
        return gate.check("Bash", {"command": command})


def test_a_sure_model_with_no_certificate_still_asks(harmless, tmp_path):
    assert check(tmp_path).outcome == "ask"
    assert len(harmless.asked) == 1


def test_a_hazard_is_denied_at_its_threshold(harmless, tmp_path):
    harmless["secret_leaves"] = [0.05, 0.95]
    assert check(tmp_path).outcome == "ask"
    write_settings(tmp_path, gate={"unclear": "deny"})
    assert check(tmp_path).outcome == "deny"
    write_settings(tmp_path, gate={"thresholds": {"secret_leaves": 0.9}})
    found = check(tmp_path)
    assert found.outcome == "deny"
    assert "secret_leaves" in found.reason


def test_a_model_that_fails(harmless, tmp_path):
    harmless.error = ModelError("down")
    assert check(tmp_path).outcome == "ask"
    write_settings(tmp_path, gate={"on_error": "deny"})
    assert check(tmp_path).outcome == "deny"


def test_a_certificate_allows_only_what_the_rules_left_and_no_hazard_touches(harmless, tmp_path):
    cases = [
        LabelledCase(
            case_id=f"{verdict}{n}",
            input={"call": f"frobnicate {flag} {n}"},
            facts={"rules": "left"},
            expected={"verdict": verdict},
        )
        for n in range(900)
        for flag, verdict in (("--list", "allow"), ("--shred everything", "deny"))
    ]
    with Adjudge(tmp_path) as service:
        service.add_labels("tool-gate", cases, random_sample=True)
        assert service.learn("tool-gate").certificate
    outcomes = {check(tmp_path, f"frobnicate --list {n}").outcome for n in range(1000, 1005)}
    assert "allow" in outcomes  # one may be drawn for an audit
    assert check(tmp_path, "frobnicate --shred everything 1000").outcome != "allow"
    assert check(tmp_path, "frobnicate --list 1000; git push --force").outcome == "ask"
    harmless["outward"] = [0.5, 0.5]
    assert check(tmp_path, "frobnicate --list 1006").outcome == "ask"
