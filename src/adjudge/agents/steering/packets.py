"""Decision packets: the rule for a case, its exceptions, and a signature that the host checks."""

import hashlib
import json
from base64 import b64decode, b64encode
from collections.abc import Mapping
from datetime import UTC, datetime, timedelta
from typing import Any

from cryptography.exceptions import InvalidSignature
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey, Ed25519PublicKey
from pydantic import AwareDatetime, Field

from adjudge.agents.advice import consult, is_ruled
from adjudge.agents.steering.roles import Role, RoleException, RoleRule, load_role
from adjudge.content import Json, Text, lookup, validate
from adjudge.errors import BadPacket, InvalidInput, ModelError
from adjudge.ledger.masking import mask
from adjudge.project import Project
from adjudge.records import NEEDS_REVIEW, OUTSIDE_SCOPE, Name, Strict
from adjudge.service import Adjudge

DECISION = "agent-packet"
SURE_OF_RULE = 0.6


class PacketRequest(Strict):
    role: Name
    task: Text = Field(pattern=r"\S")
    facts: dict[Text, Json] = Field(default_factory=dict)


class Cited(Strict):
    id: str
    text: str
    source: str


class CitedException(Cited):
    action: str | None
    why: str


class Packet(Strict):
    role: str
    owner: str
    version: str
    age_days: int  # since the owner last reviewed the role's memory
    task: str
    rule: Cited | None
    facts: dict[str, Any]
    applied: list[CitedException]
    unresolved: list[CitedException]
    action: str
    reason: str
    readback: str | None
    verdict_id: str
    issued: AwareDatetime
    expires: AwareDatetime
    signature: str = ""

    @property
    def signed_bytes(self) -> bytes:
        content = self.model_dump(mode="json", exclude={"signature"})
        # A host in another language may write 500.0 back as 500.
        plain = json.loads(json.dumps(content), parse_float=_whole_if_so)
        return json.dumps(plain, sort_keys=True, separators=(",", ":")).encode()


def _whole_if_so(text: str) -> float:
    return int(number) if (number := float(text)).is_integer() else number


def issue(judge: Adjudge, project: Project, request: PacketRequest) -> Packet:
    role, facts = load_role(project, request.role), request.facts
    possible = {name: each for name, each in role.rules.items() if each.holds(facts) is not False}
    state = {
        "task": request.task,
        "role": request.role,
        "memory": role.version,
        "facts": mask(facts),
        "rules": {name: {"text": each.text} for name, each in possible.items()}
        | {OUTSIDE_SCOPE: {"none": "None of these rules covers it"}},
    }
    (verdict,) = consult(judge, DECISION, [state])
    name = verdict.outcome if verdict.outcome in possible else None
    rule = possible.get(name or "")
    if not verdict.answers and not is_ruled(verdict):
        raise ModelError(f"{DECISION} gave no answer. {verdict.reason}")
    # Where the model is unsure of the rule, a person needs every exception that could apply.
    is_sure = bool(name) and verdict.scores.get(verdict.outcome, 1) >= SURE_OF_RULE
    relevant = {
        key: each
        for key, each in role.exceptions.items()
        if not (is_sure and each.to) or name in each.to
    }
    applied, unresolved = _match(relevant, facts)
    action, reason, readback = _conclude(role, rule, is_sure, facts, applied, unresolved)
    read = [path for each in (*role.rules.values(), *relevant.values()) for path in each.facts_read]
    now = datetime.now(UTC)
    packet = Packet(
        role=request.role,
        owner=role.owner,
        version=role.version,
        age_days=max(0, (now.date() - role.reviewed).days),
        task=request.task,
        rule=Cited(id=name, text=rule.text, source=rule.source) if name and rule else None,
        facts={path: value for path in read if (value := lookup(facts, path)) is not None},
        applied=applied,
        unresolved=unresolved,
        action=action,
        reason=reason,
        readback=readback,
        verdict_id=verdict.id,
        issued=now,
        expires=now + timedelta(seconds=role.lifetime),
    )
    signature = _private_key(project).sign(packet.signed_bytes)
    return packet.model_copy(update={"signature": b64encode(signature).decode()})


def _match(
    exceptions: Mapping[str, RoleException], facts: Mapping[str, Any]
) -> tuple[list[CitedException], list[CitedException]]:
    """Every condition is worked out, however unlike the task its wording is."""
    applied: list[CitedException] = []
    unresolved: list[CitedException] = []
    today = datetime.now(UTC).date()
    for name, each in exceptions.items():
        if (each.until and each.until < today) or (holds := each.holds(facts)) is False:
            continue
        why = f"{each.when} holds."
        if holds is None:
            why = f"{each.when} cannot be worked out from these facts."
        elif not each.action:
            why += " It leaves the action to the owner."
        cited = CitedException(
            id=name, text=each.text, source=each.source, action=each.action, why=why
        )
        (applied if holds and each.action else unresolved).append(cited)
    if len({each.action for each in applied}) > 1:
        clash = [
            e.model_copy(update={"why": f"{e.why} Another gives another action."}) for e in applied
        ]
        return [], clash + unresolved
    return applied, unresolved


def _conclude(
    role: Role,
    rule: RoleRule | None,
    is_sure: bool,
    facts: Mapping[str, Any],
    applied: list[CitedException],
    unresolved: list[CitedException],
) -> tuple[str, str, str | None]:
    if unresolved:
        return NEEDS_REVIEW, f"Unresolved: {', '.join(each.id for each in unresolved)}.", None
    if rule is None:
        return OUTSIDE_SCOPE, "No rule of this role fits the task.", None
    if not is_sure:
        return NEEDS_REVIEW, "It is not clear which rule the task falls under.", None
    if rule.holds(facts) is None:
        return NEEDS_REVIEW, f"{rule.when} cannot be worked out from these facts.", None
    if applied:
        first = applied[0]
        return str(first.action), f"The exception {first.id}.", role.exceptions[first.id].readback
    return rule.action, "The rule applies, with no exception.", rule.readback


def _private_key(project: Project) -> Ed25519PrivateKey:
    secret, _ = project.stored_key("packets")
    return Ed25519PrivateKey.from_private_bytes(hashlib.sha256(secret.encode()).digest())


def public_key(project: Project) -> str:
    return b64encode(_private_key(project).public_key().public_bytes_raw()).decode()


def read(packet: Packet | Mapping[str, Any]) -> Packet:
    try:
        return validate(Packet, packet)
    except InvalidInput as error:
        raise BadPacket(f"This is not a packet: {error}") from None


def verify_packet(packet: Packet | Mapping[str, Any], *, key: str, version: str) -> Packet:
    """For a host, which needs only the public key and the version that it expects."""
    checked = read(packet)
    try:
        verifier = Ed25519PublicKey.from_public_bytes(b64decode(key))
        verifier.verify(b64decode(checked.signature), checked.signed_bytes)
    except (InvalidSignature, ValueError):
        raise BadPacket("The packet's signature does not match this key and content.") from None
    if checked.version != version:
        raise BadPacket(f"The packet is from version {checked.version}, and {version} is current.")
    if datetime.now(UTC) >= checked.expires:
        raise BadPacket(f"The packet expired at {checked.expires:%Y-%m-%d %H:%M:%S} UTC.")
    return checked
