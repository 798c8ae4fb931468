"""Walks a shell parse, keeping track of the folder and the variables, and collects the effects."""

import os
import re
from importlib.machinery import PathFinder
from importlib.util import find_spec, module_from_spec

from tree_sitter import Language, Node, Parser

from adjudge.gate.commands import ACTIVATORS, Context, Knowledge, Stdin, analyse, check_variable
from adjudge.gate.effects import BENEATH, UNRESOLVED, Effect
from adjudge.gate.places import SCRATCH, Places
from adjudge.gate.words import Expander, Unparsed, source_of

MAX_CHARACTERS = 500_000
MAX_STEPS = 20_000
MAX_DEPTH = 8
MOST_TURNS = 24  # of a loop, or folders that a command may be in
_WORDS = (
    "word",
    "string",
    "raw_string",
    "concatenation",
    "number",
    "expansion",
    "simple_expansion",
)
_BRANCHES = (
    "if_statement",
    "elif_clause",
    "else_clause",
    "case_statement",
    "case_item",
    "do_group",
)
_LOOPS = ("while_statement", "c_style_for_statement")
_FILTERS = ("grep", "sort", "uniq", "head", "tail", "rg", "egrep")
_LISTERS = ("find", "fd", "ls", "grep", "rg", "git")


def _grammar() -> Language:
    """Without the package's `__init__`, whose imports would take a quarter of a hook's time."""
    package = find_spec("tree_sitter_bash")
    assert package
    binding = PathFinder.find_spec("tree_sitter_bash._binding", package.submodule_search_locations)
    assert binding
    return Language(module_from_spec(binding).language())


_BASH = _grammar()


class _State:
    """The folders that the shell may be in, and the variables that are known."""

    def __init__(self, folders: set[str], variables: dict[str, str]):
        self.folders, self.variables = folders, variables

    def copy(self) -> "_State":
        return _State(set(self.folders), dict(self.variables))

    def merge(self, other: "_State") -> None:
        self.folders |= other.folders
        if len(self.folders) > MOST_TURNS:
            self.folders = {UNRESOLVED}
        for name in self.variables.keys() | other.variables.keys():
            if self.variables.get(name) != other.variables.get(name):
                self.variables[name] = UNRESOLVED


class Walker:
    def __init__(self, places: Places, knowledge: Knowledge):
        self.places, self.knowledge = places, knowledge
        self.effects: list[Effect] = []
        self.written: dict[str, str] = {}  # text put in a file, which this call may go on to run
        self._state = _State(set(), {})
        self._had_it_failed: list[_State] = []
        self._functions: dict[str, Node] = {}
        self._output = Stdin()
        self._steps = self._depth = 0
        self._words = Expander(self._variable, self._substitute)

    def script(self, text: str, cwd: str, arguments: list[str] | None = None) -> None:
        """Runs as a shell of its own, so it changes nothing for what follows."""
        outer = self._state, self._had_it_failed
        inherited = self._state.variables | {str(n): a for n, a in enumerate(arguments or [])}
        try:
            self._depth += 1
            # The grammar ends a word at an escaped line break, where the shell does not.
            joins = "\\\n" in text and re.search(r"\S\\\n\S", text)
            for each in [text, text.replace("\\\n", "")] if joins else [text]:
                self._state, self._had_it_failed = _State({cwd}, dict(inherited)), []
                self._parse_and_walk(each)
        except (Unparsed, RecursionError):
            self.effects.append(Effect("unresolved", [text[:200]]))
        finally:
            self._depth -= 1
            self._state, self._had_it_failed = outer

    def _parse_and_walk(self, text: str) -> None:
        if len(text) > MAX_CHARACTERS or self._depth > MAX_DEPTH:
            raise Unparsed
        source = text.replace(UNRESOLVED, "$UNRESOLVED_").encode(errors="replace")
        if b"<<" in source:  # the grammar can read `2>&1 <<END |`, but not `<<END 2>&1 |`
            source = re.sub(rb"(<<-? ?['\"]?\w+['\"]?) 2>&1", rb"2>&1 \1", source)
        root = Parser(_BASH).parse(source).root_node
        # A carriage return is a space to the grammar, and part of a word to the shell.
        if root.has_error or "UNRESOLVED_" in source.decode() or "\r" in text.replace("\r\n", ""):
            self.effects.append(Effect("unresolved", [text[:200]]))
        self._walk(root)

    def _walk(self, node: Node, stdin: Stdin | None = None) -> None:
        self._steps += 1
        if self._steps > MAX_STEPS:
            raise Unparsed
        kind = node.type
        if handle := getattr(self, f"_on_{kind}", None):
            handle(node, stdin or Stdin())
        elif kind in _WORDS or kind.endswith(("_substitution", "_expression", "_expansion")):
            self._words.text(node)
        elif kind != "comment":
            before = self._state.copy() if kind in _BRANCHES + _LOOPS else None
            for _ in range(2 if kind in _LOOPS else 1):  # a second turn starts where the first ends
                self._statements(node.named_children, stdin)
                if before:
                    self._state.merge(before)

    def _statements(self, nodes: list[Node], stdin: Stdin | None) -> None:
        outer, self._had_it_failed = self._had_it_failed, []
        for node in nodes:
            if node.next_sibling and node.next_sibling.type == "&":
                self._apart(node, stdin)
            else:
                self._walk(node, stdin)
            self._settle()
        self._had_it_failed = outer

    def _settle(self) -> None:
        """What comes next runs whether or not the commands before it worked."""
        while self._had_it_failed:
            self._state.merge(self._had_it_failed.pop())

    def _apart(self, node: Node, stdin: Stdin | None, *, inner: bool = False) -> None:
        outer = self._state, self._had_it_failed
        self._state, self._had_it_failed = self._state.copy(), []
        if inner:
            self._statements(node.named_children, stdin)
        else:
            self._walk(node, stdin)
        self._state, self._had_it_failed = outer

    def _on_subshell(self, node: Node, stdin: Stdin) -> None:
        self._apart(node, stdin, inner=True)

    def _on_list(self, node: Node, stdin: Stdin) -> None:
        for child in node.children:
            self._in_list(child, stdin)

    def _in_list(self, child: Node, stdin: Stdin) -> None:
        if child.type == "&&":
            self._had_it_failed.append(self._state.copy())
        elif child.type == "||":
            self._settle()
            self._had_it_failed.append(self._state.copy())
        elif child.is_named:
            before = self._state.copy()
            self._walk(child, stdin)
            if child.prev_sibling and child.prev_sibling.type == "||":
                self._state.merge(before)

    def _on_pipeline(self, node: Node, stdin: Stdin) -> None:
        for child in node.named_children:
            stdin = self._piped(child, stdin)

    def _piped(self, node: Node, stdin: Stdin) -> Stdin:
        """One step of a pipeline. Returns what the next step reads."""
        self._output = Stdin(is_piped=True)
        self._apart(node, stdin)
        return self._output

    def _on_redirected_statement(self, node: Node, stdin: Stdin) -> None:
        body = node.child_by_field_name("body")
        redirects = [each for each in node.named_children if each != body]
        # In `a && b > f`, the grammar gives the whole list what the shell gives to b alone.
        while body and body.type in ("list", "pipeline", "negated_command"):
            last = body.children[-1]
            for child in body.children[:-1]:
                if body.type == "list":
                    self._in_list(child, stdin)
                elif child.is_named:
                    stdin = self._piped(child, stdin)
            if body.type == "pipeline":
                self._had_it_failed.append(self._state.copy())
            body = last
        before = self._state.copy()
        if body and body.type == "command":
            self._on_command(body, stdin, redirects)
        else:
            stdin, _, _ = self._redirect(redirects, stdin)
            if body:
                self._walk(body, stdin)
            self._after_heredocs(redirects)
        if body and body.prev_sibling and body.prev_sibling.type in ("||", "|"):
            self._state.merge(before)

    def _redirect(self, nodes: list[Node], stdin: Stdin) -> tuple[Stdin, list[str], list[str]]:
        """The input, the arguments that stood among the redirections, and the files written."""
        arguments, written = [], []
        for node in nodes:
            if node.type == "file_redirect":
                named = node.children_by_field_name("destination")
                target, *rest = [w for each in named for w in self._words.fields(each)] or [""]
                sign = next(each.type for each in node.children if not each.is_named)
                arguments += [target, *rest] if sign.endswith("-") and named else rest
                if sign == "<":
                    stdin = Stdin(is_piped=True)
                    self._touch("read", target, ["<", target])
                elif not sign.endswith("-") and not (sign.endswith("&") and target.isdigit()):
                    written.append(target)
                    self._touch("write", target, [sign, target])
            elif node.type == "herestring_redirect":
                stdin = Stdin(self._words.text(node.named_children[-1]), is_piped=True)
            elif node.type == "heredoc_redirect":
                parts = {each.type: each for each in node.children}
                is_literal = any(mark in source_of(parts["heredoc_start"]) for mark in "'\"\\")
                read = source_of if is_literal else self._words.text
                text = read(parts["heredoc_body"]) if "heredoc_body" in parts else ""
                given = node.children_by_field_name("argument")
                arguments += [w for each in given for w in self._words.fields(each)]
                inner = [each for each in node.children if each.type.endswith("_redirect")]
                stdin, more, also = self._redirect(inner, Stdin(text, is_piped=True))
                arguments, written = arguments + more, written + also
        return stdin, arguments, written

    def _after_heredocs(self, redirects: list[Node]) -> None:
        """The grammar puts the rest of the line inside the here-document's node."""
        for node in (each for each in redirects if each.type == "heredoc_redirect"):
            for child in node.named_children:
                is_own = child.type.startswith("heredoc_") or child.type.endswith("_redirect")
                if not is_own and child not in node.children_by_field_name("argument"):
                    self._had_it_failed.append(self._state.copy())
                    self._walk(child, self._output if child.type == "pipeline" else None)

    def _on_command(self, node: Node, stdin: Stdin, outer: list[Node] | None = None) -> None:
        words, redirects = [], []
        for child in node.named_children:
            if child.type == "variable_assignment":
                self._assignment(child)
            elif child.type.endswith("_redirect"):
                redirects.append(child)
            elif child.type == "subshell":
                self._walk(child, stdin)
            elif child.type != "comment":
                words += self._words.fields(
                    child.children[0] if child.type == "command_name" else child
                )
        stdin, more, written = self._redirect(redirects + (outer or []), stdin)
        start = len(self.effects)
        if words := words + more:
            self._run(words, stdin)
        own = self.effects[start:]
        self._output = _output_of(words, stdin, own)
        written += [each.path for each in own if each.kind == "write" and words[0] == "tee"]
        if self._output.is_fetched and set(written) - {"/dev/null"}:
            self.effects.append(Effect("download", words))
        for path in (os.path.join(cwd, each) for each in written for cwd in self._state.folders):
            if self._output.text and UNRESOLVED not in path:
                path = os.path.realpath(path)
                self.written[path] = f"{self.written.get(path, '')}{self._output.text}\n"
        self._after_heredocs(outer or [])

    def _run(self, words: list[str], stdin: Stdin) -> None:
        while words[0] in ("builtin", "command", "time", "!") and words[1:2] in (["cd"], ["pushd"]):
            words = words[1:]
        name, operands = words[0], [each for each in words[1:] if each[:1] != "-" or each == "-"]
        if name in self._functions:
            self._walk(self._functions[name], stdin)
        elif name in ("cd", "pushd", "popd"):
            self._change_folder(operands[0] if operands else "~" if name == "cd" else "-")
        elif name in ("read", "mapfile", "readarray", "getopts") or words[:2] == ["printf", "-v"]:
            value = stdin.files if name == "read" and len(operands) == 1 else None
            for each in operands:
                self._set(each, value or UNRESOLVED)
        else:
            for cwd in sorted(self._state.folders):
                analyse(words, Context(self, cwd, stdin))
            if name in ("eval", "source", ".") and not words[-1].endswith(ACTIVATORS):
                self._state.folders.add(UNRESOLVED)

    def _change_folder(self, target: str) -> None:
        target = {"~": self._variable("HOME"), "-": self._variable("OLDPWD")}.get(target, target)
        state, was = self._state, self._variable("PWD")
        reached = {os.path.normpath(os.path.join(each, target)) for each in state.folders}
        if UNRESOLVED in target or BENEATH in target or "*" in target:
            reached = {UNRESOLVED}
        elif not all(UNRESOLVED not in each and os.path.isdir(each) for each in reached):
            self._had_it_failed.append(state.copy())
        state.folders, state.variables["OLDPWD"] = reached, was

    def _on_variable_assignment(self, node: Node, _: Stdin) -> None:
        self._set(*self._assignment(node))

    def _assignment(self, node: Node) -> tuple[str, str]:
        target, given = node.children[0], node.child_by_field_name("value")
        name, value = source_of(target), self._words.text(given) if given else ""
        if target.child_count:
            self._words.text(target)
            name, value = name.partition("[")[0], UNRESOLVED
        elif node.children[1].type == "+=":
            value = self._variable(name) + value
        self.effects += check_variable(name, value, self.places)
        return name, value

    def _set(self, name: str, value: str) -> None:
        self.effects += check_variable(name, value, self.places)
        self._state.variables[name] = value

    def _on_declaration_command(self, node: Node, stdin: Stdin) -> None:
        for child in node.named_children:
            if child.type == "variable_assignment":
                self._walk(child, stdin)
            elif "=" in (text := self._words.text(child)):
                self._set(*text.split("=", 1))
            elif UNRESOLVED in text or (text.startswith("-") and "n" in text):
                self.effects.append(Effect("unresolved", [source_of(node)]))

    def _on_unset_command(self, node: Node, _: Stdin) -> None:
        for child in node.named_children:
            self._state.variables[self._words.text(child)] = ""

    def _on_for_statement(self, node: Node, stdin: Stdin) -> None:
        name, body = source_of(node.named_children[0]), node.child_by_field_name("body")
        listed = node.children_by_field_name("value")
        values = [each for value in listed for each in self._words.fields(value)]
        if not values or len(values) > MOST_TURNS:
            values = ["1" if values and all(map(str.isdigit, values)) else UNRESOLVED]
        for value in values * (2 if len(values) == 1 else 1):
            self._set(name, value)
            if body:
                self._walk(body, stdin)

    def _on_function_definition(self, node: Node, stdin: Stdin) -> None:
        name, body = source_of(node.named_children[0]), node.child_by_field_name("body")
        if body and re.search(rf"{re.escape(name)}\s*\|\s*{re.escape(name)}\s*&", source_of(body)):
            self.effects.append(Effect("ruin", [source_of(node)]))
        elif body:
            self._functions[name] = body
            self._redirect(node.named_children[2:], stdin)

    def _touch(self, kind: str, word: str, words: list[str]) -> None:
        for cwd in self._state.folders:
            self.effects += self.places.touch(kind, word, cwd, words)

    def _variable(self, name: str) -> str:
        if name in self._state.variables:
            return self._state.variables[name]
        folders = self._state.folders
        usual = {"HOME": os.path.expanduser("~"), "TMPDIR": os.environ.get("TMPDIR") or "/tmp"}
        usual |= {"PWD": min(folders) if len(folders) == 1 else UNRESOLVED, "PATH": "/usr/bin"}
        return usual.get(name, UNRESOLVED)

    def _substitute(self, node: Node) -> str:
        self._output = Stdin()
        self._apart(node, None, inner=True)
        if node.type == "process_substitution":
            return "/dev/stdout" if source_of(node)[0] == ">" else f"/dev/fd/{UNRESOLVED}"
        inner = " ".join(source_of(node).strip("$()` ").split())
        known = {"pwd": self._variable("PWD"), "git rev-parse --show-toplevel": self.places.root}
        known |= {"mktemp": SCRATCH, "mktemp -d": SCRATCH, "nproc": "2"}
        is_sole = node.named_child_count == 1 and node.named_children[0].type != "list"
        return known.get(inner) or (is_sole and self._output.files) or UNRESOLVED

    def _on_file_redirect(self, node: Node, stdin: Stdin) -> None:
        self._redirect([node], stdin)


def _output_of(words: list[str], stdin: Stdin, effects: list[Effect]) -> Stdin:
    """What the next command of a pipeline gets."""
    name = os.path.basename(words[0]) if words else ""
    output = Stdin(is_piped=True)
    output.is_fetched = stdin.is_fetched or any(each.kind == "fetch" for each in effects)
    flags = "".join(each[1:] for each in words[1:] if each[:1] == "-" and each[1:2] != "-")
    if name == "echo" and "\\" not in "".join(words):
        output.text = " ".join(each for each in words[1:] if each not in ("-n", "-e"))
    elif words == ["cat"] or name == "tee":
        output.text = stdin.text
    elif name in _FILTERS and stdin.files and "o" not in flags and len(words) < 4:
        output.files = stdin.files
    elif name in _LISTERS and not stdin.is_piped and all(e.kind == "read" for e in effects):
        lists = (
            name in ("find", "fd", "ls") or "l" in flags or {"ls-files", "--name-only"} & {*words}
        )
        folders = {e.path for e in effects if e.is_tree} if name != "ls" else None
        if lists and folders and "-printf" not in words:
            patterns = {e.names for e in effects if e.is_tree}
            base = os.path.commonpath(sorted(folders))
            output.files = base + BENEATH + (patterns.pop() if len(patterns) == 1 else "")
    return output
