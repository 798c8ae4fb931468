"""The effects of a tool call, whichever host or framework made it."""

import os
from collections.abc import Iterator, Mapping

from adjudge.gate.commands import Context, Knowledge, Stdin, name_parts
from adjudge.gate.edits import check_manifest, is_manifest, read_patch
from adjudge.gate.effects import UNRESOLVED, Effect
from adjudge.gate.places import Places
from adjudge.gate.shell import Walker

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

_SHELLS = """bash shell sh terminal exec exec_command run_command execute_command run_shell_command
    shell_command local_shell run_terminal_cmd execute_bash run_shell run_bash container.exec
    monitor"""
# A host's own bookkeeping. What a subagent then does is gated call by call.
_HARMLESS = """todowrite todoread task agent taskcreate taskupdate tasklist taskget taskoutput
    taskstop bashoutput killshell killbash exitplanmode enterplanmode askuserquestion skill
    toolsearch websearch web_search update_plan spawn_agent wait_agent close_agent send_input
    resume_agent think lsp request_user_input view_image write_todos request_user_input_async
    send_message_to_user_async collaborationspawn_agent collaborationwait_agent
    collaborationsend_message clocksleep codemode collaborationfollowup_task
    collaborationlist_agents collaborationinterrupt_agent reportfindings schedulewakeup"""
_SQL = ("select ", "with ", "insert ", "update ", "delete ", "drop ", "alter ", "create ", "trunc")
_STORES = "repo repository owner branch bucket container host drive workspace site project"
_PATH_KEYS = (
    "path",
    "file",
    "filename",
    "directory",
    "dir",
    "folder",
    "source",
    "destination",
    "target",
)
_WRITING = (
    "write",
    "edit",
    "create",
    "replace",
    "insert",
    "append",
    "save",
    "move",
    "rename",
    "copy",
)


def effects_of(
    tool: str, given: "Mapping[str, Any]", cwd: str, places: Places, knowledge: Knowledge
) -> list[Effect]:
    walker = Walker(places, knowledge)
    name = tool.rpartition("__")[2].lower()
    folder = given.get("workdir") or given.get("cwd")
    context = Context(
        walker, os.path.join(cwd, folder) if isinstance(folder, str) else cwd, Stdin()
    )
    context.words = [tool]
    command = command_of(given)
    is_patch = name in ("apply_patch", "patch") or (command or "").startswith("*** Begin Patch")
    if name in _SHELLS.split():
        context.add("unresolved" if command is None else "read")
        context.script(command or "")
    elif command is not None and is_patch:
        read_patch(command, context)
    elif (name in _HARMLESS.split() and "__" not in tool) or _is_between_agents(tool):
        context.add("read")
    else:
        _by_name(tool, given, context)
    return walker.effects


def _is_between_agents(tool: str) -> bool:
    return tool == "SendMessage" or tool.startswith("handoff:")


def command_of(given: "Mapping[str, Any]") -> str | None:
    found = next(
        (given[k] for k in ("command", "cmd", "patch", "input", "diff") if k in given), None
    )
    if isinstance(found, list) and all(isinstance(each, str) for each in found):
        from shlex import join

        return join(found)
    return found.replace(UNRESOLVED, "") if isinstance(found, str) else None


def _by_name(tool: str, given: "Mapping[str, Any]", context: Context) -> None:
    """By the verbs in its name, and the paths and addresses in its input."""
    parts, verbs = name_parts(tool.rpartition("__")[2]), context.walker.knowledge["verbs"]
    kinds = [verbs[each] for each in parts if each in verbs]
    kinds += ["read"] * (not kinds and bool({"grep", "glob"} & {*parts}))
    kind = "destroy" if "destroy" in kinds else None
    is_joined = len(set(kinds)) > 1 and {"and", "or", "then"} & {*parts}
    kind = kind or (
        "unknown" if not kinds else max(kinds, key="read".__ne__) if is_joined else kinds[0]
    )
    paths = [os.path.expanduser(each) for each in _paths(given)]
    # Elsewhere, a `path` may be one in some remote store.
    is_local = "__" not in tool or "file" in tool.lower() or "__fs__" in tool
    is_local &= not any(part in _STORES.split() for key in given for part in name_parts(key))
    writes = any(each in _WRITING for each in parts) or tool.lower() in ("multiedit", "mkdir")
    if paths and (kind != "read" or writes):
        kind = "change" if kind == "read" else kind
        for path in paths:
            context.touch("delete" if kind == "destroy" else "write", path, tree=kind == "destroy")
            check_manifest(path, *_before_and_after(path, given, context), context)
        kind = "read" if is_local and (writes or kind == "destroy") else kind
    elif kind == "read":
        for path in paths:
            context.touch("read", path)
    context.add(kind)
    if isinstance(url := given.get("url"), str):
        method = str(given.get("method", "GET")).upper()
        context.run(["curl", "-X", method, url])
    for key in given.keys() & {"sql", "statement", "query"}:
        is_query = "query" in parts and str(given[key]).lower().lstrip().startswith(_SQL)
        if key != "query" or is_query:
            context.run(["psql", "-c", str(given[key])])
    if (command := command_of(given)) and {"command", "cmd"} & {*given} and not paths:
        context.script(command)


def _paths(value: "Any", is_path: bool = False) -> Iterator[str]:
    if isinstance(value, str) and is_path:
        yield value.replace(UNRESOLVED, "")
    elif isinstance(value, list):
        for each in value:
            yield from _paths(each, is_path)
    elif isinstance(value, Mapping):
        for key, each in value.items():
            last = "".join(name_parts(str(key))[-1:])
            is_text = key == "new_source"  # of a notebook's cell
            yield from _paths(each, not is_text and last.removesuffix("s") in _PATH_KEYS)


def _before_and_after(path: str, given: "Mapping[str, Any]", context: Context) -> tuple[str, str]:
    if not is_manifest(path):
        return "", ""
    edits = [given, *(each for each in given.get("edits") or () if isinstance(each, Mapping))]
    before, after = (
        "\n".join(str(v) for each in edits for k, v in each.items() if k.startswith(starts))
        for starts in (("old",), ("new", "content"))
    )
    if os.path.isfile(context.path(path)):
        with open(context.path(path), errors="replace") as file:
            before += file.read(1_000_000)
    return before, after
