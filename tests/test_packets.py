import json
from datetime import UTC, datetime, timedelta

import pytest

from adjudge import BadPacket, ConfigError, NotFound
from adjudge.agents.steering import Steering, packets, verify_packet
from adjudge.models.engine.encoders import Embedder
from adjudge.models.settings import LocalSettings

TASK = "The lamp arrived broken, and the customer wants a refund"
DISPUTE = "While the bank examines a chargeback, finance freezes the account's ledger."
OTHERS = {
    "photo": "A refund for a broken item over 200 needs a photo of the damage.",
    "gift": "A damaged gift is refunded as store credit.",
    "late": "Breakage reported after 30 days gets no refund.",
}


def memory(without=(), **changes):
    rule = {"source": "Handbook 4", "readback": "The order shows as refunded."}
    exceptions = {
        name: {"text": text, "source": "Handbook 5", "when": f"facts.{name}", "to": "refund"}
        for name, text in OTHERS.items()
    }
    exceptions["dispute"] = {
        "text": DISPUTE,
        "source": "Finance memo 12",
        "when": "facts.payment.disputed",
        "action": "hold",
        "readback": "No payout was made.",
    }
    rules = {
        "refund": rule | {"text": "Refund an order that arrived damaged.", "action": "refund"},
        "reset_password": rule
        | {"text": "Send a link to a user who is locked out.", "action": "link"},
    }
    kept = {name: each for name, each in exceptions.items() if name not in without}
    return {
        "owner": "support",
        "reviewed": "2026-01-01",
        "rules": rules,
        "exceptions": kept,
    } | changes


def facts(**changes):
    return dict.fromkeys(OTHERS, False) | {"payment": {"disputed": False}, "unused": 1} | changes


@pytest.fixture
def remember(tmp_path):
    (tmp_path / "roles").mkdir()
    return lambda role: (tmp_path / "roles/support.yaml").write_text(json.dumps(role, indent=1))


@pytest.fixture
def steering(steering, remember):
    remember(memory())
    return steering


def test_a_packet_holds_the_rule_its_source_and_the_facts_used(steering):
    packet = steering.packet("support", TASK, facts())
    assert (packet.action, packet.rule.source, packet.owner) == ("refund", "Handbook 4", "support")
    assert packet.readback == "The order shows as refunded."
    assert packet.facts == {**dict.fromkeys(OTHERS, False), "payment.disputed": False}
    assert packet.age_days == (datetime.now(UTC) - datetime(2026, 1, 1, tzinfo=UTC)).days
    assert steering.adjudge.receipt(packet.verdict_id).outcome == "refund"
    assert steering.packet("support", "I am locked out of my account", facts()).action == "link"


def test_an_exception_that_an_embedding_search_misses_is_in_the_packet(steering, remember):
    texts = [*OTHERS.values(), DISPUTE]
    task, *vectors = Embedder.shared(LocalSettings().embedder).embed([TASK, *texts])
    found = sorted(texts, key=lambda text: -vectors[texts.index(text)] @ task)[:3]
    assert DISPUTE not in found

    def payouts():
        packet = steering.verify(
            steering.packet("support", TASK, facts(payment={"disputed": True}))
        )
        return packet, ["by the bank"] + ["by us"] * (packet.action == "refund")

    packet, paid = payouts()
    assert [(each.text, each.source) for each in packet.applied] == [(DISPUTE, "Finance memo 12")]
    assert (paid, packet.readback) == (["by the bank"], "No payout was made.")
    remember(memory(without=["dispute"]))  # what the search would have given
    assert payouts()[1] == ["by the bank", "by us"]


@pytest.mark.parametrize(
    ("given", "name", "why"),
    [(facts(payment={}), "dispute", "cannot be worked out"), (facts(gift=True), "gift", "owner")],
)
def test_an_unresolved_exception_goes_to_a_person(steering, given, name, why):
    packet = steering.packet("support", TASK, given)
    assert (packet.action, [each.id for each in packet.unresolved]) == ("needs_review", [name])
    assert why in packet.unresolved[0].why


def test_exceptions_that_clash_are_unresolved_and_a_lapsed_one_is_left_out(steering, remember):
    role = memory()
    role["exceptions"]["gift"] |= {"action": "credit", "readback": "Credit was added."}
    remember(role)
    given = facts(gift=True, payment={"disputed": True})
    assert len(steering.packet("support", TASK, given).unresolved) == 2
    role["exceptions"]["gift"]["until"] = "2020-01-01"
    remember(role)
    assert steering.packet("support", TASK, given).action == "hold"


def test_a_task_under_no_rule_gets_no_action(steering):
    packet = steering.packet("support", "What is the tallest mountain in Chile?", facts())
    assert (packet.action, packet.rule) == ("outside_scope", None)


def test_the_host_checks_signature_version_and_expiry(steering, remember, monkeypatch, tmp_path):
    sent = json.loads(steering.packet("support", TASK, facts()).model_dump_json())
    trusted = {"key": steering.public_key, "version": steering.role_version("support")}
    assert verify_packet(sent, **trusted).action == "refund"
    with pytest.raises(BadPacket, match="signature"):
        verify_packet(sent | {"action": "refund twice"}, **trusted)
    (tmp_path / "other").mkdir()
    with Steering(tmp_path / "other") as other, pytest.raises(BadPacket, match="signature"):
        verify_packet(sent, **trusted | {"key": other.public_key})
    remember(memory(reviewed="2026-02-02"))
    with pytest.raises(BadPacket, match="version"):
        steering.verify(sent)

    class Later(datetime):
        @classmethod
        def now(cls, zone):
            return datetime.now(zone) + timedelta(seconds=301)

    monkeypatch.setattr(packets, "datetime", Later)
    with pytest.raises(BadPacket, match="expired"):
        verify_packet(sent, **trusted)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"when": "facts.gift &&"}, "invalid CEL"),
        ({"when": "state.gift"}, "reads `facts`"),
        ({"to": "refunds"}, "Did you mean 'refund'"),
        ({"action": "credit"}, "readback"),
    ],
)
def test_a_mistake_in_a_role_is_named_with_its_line(steering, remember, change, message):
    role = memory()
    role["exceptions"]["gift"] |= change
    remember(role)
    with pytest.raises(ConfigError, match=rf"support.yaml:\d+: .*{message}"):
        steering.packet("support", TASK)


def test_a_role_is_a_name_and_not_a_path(steering):
    with pytest.raises(NotFound):
        steering.packet("../roles/support", TASK)
