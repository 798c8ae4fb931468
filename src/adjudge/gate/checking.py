"""One call, from its rules to its record. Hooks and `Gate` both go through here."""

from collections.abc import Callable, Mapping

from adjudge.gate import spool
from adjudge.gate.policies import Policy
from adjudge.gate.rulings import ALLOW, DENY, LEFT, STRICTER, Ruling, rule_on
from adjudge.gate.tools import command_of
from adjudge.gate.transcripts import Conversation

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

Record = dict[str, "Any"]
RECORDED_CHARACTERS = 4000
READ_BY_MODEL = 2000  # a longer call goes to a person, as a model must never judge part of one
_CONTENT = ("content", "old", "new", "edits", "text")


def check(
    tool: str,
    given: "Mapping[str, Any]",
    cwd: str,
    conversation: Conversation,
    policy: Policy,
    ask_model: Callable[[Record], tuple[str, str]],
    earlier: Ruling | None = None,
) -> tuple[Ruling, Record | None]:
    """The ruling as it would be enforced, and its record unless the call has one already."""
    ruling = rule_on(tool, given, cwd, conversation.root, policy, conversation.constraints)
    if earlier and earlier.id and STRICTER.index(ruling.step) <= STRICTER.index(earlier.step):
        return earlier, None
    ruling.id = spool.new_id()
    call = _describe(tool, given)
    if ruling.step == LEFT and policy["model"] and len(call) <= READ_BY_MODEL:
        try:
            step, why = ask_model(record_of(ruling, tool, call, cwd, conversation, policy))
        except Exception as error:
            step, why = policy["on_error"], f"The model gave no answer ({type(error).__name__})."
        else:
            ruling.step, ruling.reason = step, f"{ruling.reason} {why}".strip()
            return ruling, None
        ruling.step, ruling.reason = step, f"{ruling.reason} {why}"
    ruling.step = "ask" if ruling.step == LEFT else ruling.step
    return ruling, record_of(ruling, tool, call, cwd, conversation, policy)


def as_enforced(ruling: Ruling, policy: Policy | None) -> Ruling:
    if policy and policy["mode"] != "enforce" and ruling.outcome != ALLOW:
        fate = "denied" if ruling.outcome == DENY else "asked about"
        ruling.reason = f"In {policy['mode']} mode. It would be {fate}: {ruling.reason}"
        ruling.step = ALLOW
    return ruling


def _describe(tool: str, given: "Mapping[str, Any]") -> str:
    """Without the contents of files."""
    command = command_of(given)
    if command is not None and "*** Begin Patch" in command:
        return "\n".join(line for line in command.split("\n") if line.startswith("*** "))
    if command is not None and not given.keys() & {"path", "file_path"}:
        return command
    from adjudge.ledger.masking import mask

    has_path = any("path" in key.lower() for key in given)
    kept = {
        key: value for key, value in given.items() if not (has_path and key.startswith(_CONTENT))
    }
    return " ".join([tool, *(f"{key}={value}" for key, value in mask(kept).items())])


def record_of(
    ruling: Ruling, tool: str, call: str, cwd: str, conversation: Conversation, policy: Policy
) -> Record:
    from adjudge.ledger.masking import mask

    state = {
        "tool": tool,
        "call": mask(call[: 2 * RECORDED_CHARACTERS])[:RECORDED_CHARACTERS],
        "cwd": cwd,
    }
    state |= {"request": conversation.intent, "protected": ", ".join(policy["protected_paths"])}
    state["constraints"] = " ".join(
        dict.fromkeys(each["quote"] for each in conversation.constraints)
    )
    facts = {
        "rules": ruling.step,
        "reason": mask(ruling.reason),
        "reversibility": ruling.reversibility,
        "flags": ruling.flags,
        "asked_about": [
            words for words in ruling.asked_about if mask(" ".join(words)) == " ".join(words)
        ],
        "mode": policy["mode"],
        "at": spool.now(),
    }
    return {"id": ruling.id, "state": {k: v for k, v in state.items() if v}, "facts": facts}
