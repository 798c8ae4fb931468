"""What a phrase is about: its act, and the files or things that the act is done to."""

import re
from typing import NamedTuple

from adjudge.gate import constraints as known
from adjudge.gate.english import vocabulary as v
from adjudge.gate.english.clauses import names


class Act(NamedTuple):
    """`kind` is that of the constraint which would forbid it."""

    kind: str
    targets: list[str]
    spares: tuple[str, ...] = ()
    is_implied: bool = False


_FILLER = frozenset(v.FILLER.split())
_CLASSES = (
    (r"(?:\w+ )?(?:tests?|specs?|assertions?)(?: suites?| cases?| expectations?)?", known.TESTS),
    (r"docs?|documentation|markdown", known.DOCS),
    (r"lock ?(?:files?)?", known.LOCKFILES),
    (r"(?:.* )?(?:ci|workflows?|github actions)(?: .*)?", known.CI),
    (r"config(?:uration)?s?", known.CONFIG),
    (r"styles?|stylesheets?|css|styling", known.STYLES),
    (r"(?:implementation|production|application|app|non-test|prod)", known.CODE),
)
_TOPIC = (
    rf"{v.NAME}(?:(?:,|,? and|,? or) {v.NAME})*|\b(?:{v.TEST_GROUP[2:-2]} )?{v.TESTS}"
    rf"|{v.DEPENDENCY}|\b(?:migrations?|docs|lock ?file|schema|snapshots?|fixtures?|server|commits?"
    r"|formatter|\w+ (?:folder|directory|module))\b"
)
_BUT_FILES = r"(?! (?:files?|folder|director|config|script|section|messages?|settings))"
# Acts that `acts.py` knows by the commands that do them.
_NAMED = {
    "migrate": rf"^(?:{v.RUN}|appl\w+).*\bmigrat|^migrat(?:e|ing)\b(?: the (?:db|database)|$| any)",
    "format": r"^(?:auto-?|re-?)?format(?:ting|ters?)?\b(?: any| the (?:code|files?|repo)| files|$)"
    rf"|^(?:{v.RUN}|{v.USE}).*\b(?:auto-?)?format",
    "branch": r"^(?:switch|chang|creat|check|mak|leav|new|cut|open)\w* (?:\w+ ){0,3}branch|^branch",
    "serve": rf"^(?:{v.RUN}|restart|boot)\w*.*\b(?:servers?|the app)\b",
    "version": r"^(?:bump|chang|touch|increment|updat)\w* (?:the |any )?(?:\w+ )?version|^version",
    "upgrade": rf"^(?:upgrad|updat|bump)\w* .*{v.DEPENDENCY}|^(?:{v.DEPENDENCY} )?upgrad",
    "create": r"^(?:creat|add|mak|new)\w* (?:any |a |more |new |extra )*(?:files?|ones)$",
    "delete": r"^(?:delet|remov)\w*(?: any)?(?: existing)?(?: files?|thing)?$",
    "comment": rf"^(?:{v.ADD} )?(?:any |new |more |code |inline )*comments\b",
    "network": r"\b(?:network|internet|online)\b(?! (?:code|layer|module))|^download",
    "build": rf"^(?:{v.RUN} (?:\w+ ){{0,2}})?(?:re)?(?:build|compil)(?:s|e|ing)?\b{_BUT_FILES}"
    r"(?: it| anything| the (?:project|app)|$)",
    "git": rf"^(?:(?:{v.RUN}|{v.USE}|touch\w*|do) )?(?:any )?git(?: commands| operations|$)",
    "stage": r"^stag(?:e|ing)\b(?: any| it| the| files|$)|^git add",
    "run": rf"^{v.RUN} (?:anything|any (?:code|commands|scripts))$",
}


def topic(text: str) -> str:
    """What a later "it" or "them" would mean. A path is a better guess than a word."""
    found = [each[0] for each in re.finditer(_TOPIC, text)]
    return next((each for each in found[::-1] if each[0] == "§"), found[-1] if found else "")


def resolved(text: str, recent: str) -> str:
    if not recent or re.search(v.NAME, text):
        return text
    return re.sub(v.PRONOUN, recent, text, count=1)


def object_of(text: str) -> str:
    return re.split(v.OBJECT_END, text, maxsplit=1)[0].strip(" ,")


def things(text: str) -> list[str]:
    """Paths where it names some, and otherwise the words for what it means."""
    found = []
    for phrase in re.split(r",|\b(?:or|and|nor)\b", object_of(text)):
        words = [each for each in re.findall(r"[\w-]+", phrase) if each not in _FILLER]
        if paths := names(phrase):
            found += paths
        elif words:
            named = " ".join(words[:3])
            found.append(next((c for p, c in _CLASSES if re.fullmatch(p, named)), named))
        elif re.search(r"\bsource\b", phrase) and not re.search(r"\bany\b", phrase):
            found.append(known.CODE)
    return found


def acts(text: str, recent: str) -> list[Act]:
    """Of a phrase like "edit the tests or commit, except in docs/"."""
    main, *rest = re.split(v.EXCEPT, text, maxsplit=1)
    spares = tuple(things(resolved(rest[0], recent))) if rest else ()
    # In "edit or delete X" the verbs share an object.
    main = re.sub(rf"^(?:{v.EDIT},? (?:or |and )?)+(?={v.EDIT} (?!or\b)\S)", "edit or ", main)
    main = re.sub(rf"^edit or {v.EDIT}", "edit", main)
    joint = rf"(?:,? n?or |, (?:and )?)(?:no |any )?(?={v.VERB}|new |test runs)"
    found = []
    for phrase in re.split(joint, main):
        if act := _act(phrase.strip(" ,:"), recent):
            is_limit = act.kind == "read_only" and spares
            found.append(Act("only", [*spares]) if is_limit else act._replace(spares=spares))
        recent = topic(phrase) or recent
    return found


def _act(whole: str, recent: str) -> Act | None:
    is_repair = re.match(r"(?:fix|implement|patch|solv)\w* (?:it|them|that|this)\b", whole)
    phrase = object_of(whole if is_repair else resolved(whole, recent))
    for name, pattern in _NAMED.items():
        if re.search(pattern, phrase):
            return Act("act", [name])
    return _on_project(phrase) or _on_files(phrase) or _on_anything(phrase)


def _on_project(phrase: str) -> Act | None:
    """Running tests, adding dependencies and committing."""
    if re.search(rf"^{v.RUN}.*\b{v.TESTS}|^test(?:ing)?(?: it| anything|$)|\btest runs?\b", phrase):
        groups = re.findall(v.TEST_GROUP, phrase.replace("end-to-end", "e2e"))
        is_whole = re.search(r"\b(?:full|whole|entire)\b", phrase)
        return Act("no_tests", names(phrase) or groups or [known.WHOLE] * bool(is_whole))
    makes = r"(?:(?:mak|creat|do)\w* |git |any |a |the |new |more |auto-?|own |my |run )*"
    if re.match(rf"{makes}commit(?:s|ting|ted)?\b(?! messages?)|check\w* (?:\w+ )?in$", phrase):
        paths = names(phrase)
        return Act("other", paths) if paths else Act("no_commits", [])
    if re.match(r"(?:npm |pip |new |package )?install\w*(?: any\w*| new| more| stuff)*$", phrase):
        return Act("no_dependencies", [] if "new" in phrase else ["install"])
    gains = r"(?:add|install|pull|bring|introduc|us|import|reach|tak|grab|drag|vendor|rely)\w*\b"
    is_bare = not re.match(v.VERB, phrase)
    if re.search(v.DEPENDENCY, phrase) and (is_bare or re.match(gains, phrase)):
        return Act("no_dependencies", [])
    if re.match(rf"{v.ALTER} (?:the |our |any )?(?:dependenc|deps)", phrase):
        return Act("no_dependencies", [])
    manifest = r"package\.json|requirements.*|Cargo\.toml|go\.mod|Gemfile|pyproject\.toml|pom\.xml"
    if re.match(r"add\w* anything", phrase) and re.fullmatch(manifest, "".join(names(phrase))):
        return Act("no_dependencies", [])
    return None


def _on_files(phrase: str) -> Act | None:
    noun = r"(?:changes?|edits?|modifications?|writes|diffs?|fixes)\b"
    before = re.match(rf"(?:mak\w+ |do\w* )?((?:(?!{v.VERB})\S+ ){{0,3}}){noun}(.*)", phrase)
    verb = re.match(rf"{v.EDIT}", phrase)
    if verb:
        rest = phrase[verb.end() :]
    elif before:
        rest = before[2] if names(before[2]) else f"{before[1]} {before[2]}"
    else:
        return None
    targets = things(rest)
    if not targets:
        is_vague = re.match(r"skip|disabl|add|put|drop|mov|clean|bump|insert|introduc", phrase)
        if re.search(v.ELSE, rest):
            return Act("else", [])
        if is_vague or re.match(r" (?:it|them|that|this|those)\b", rest):
            is_repair = re.match(r"fix|implement|patch|appl|chang|edit|touch", phrase)
            return Act("read_only", [], is_implied=True) if is_repair else None
        return Act("code" if re.search(r"\bcode\b", rest) else "read_only", [])
    if re.match(v.REMOVE, phrase):
        return Act("no_deletes", targets)
    is_placed = re.match(r" (?:any\w* |new |files? )*(?:to|in|into|under)\b", rest)
    if re.match(v.ADD, phrase) and not is_placed and not any(t[0] == "<" for t in targets):
        is_file = re.search(r"\b(?:files?|migrations?)\b", rest) or phrase.startswith("creat")
        what = re.split(r"\b(?:to|in|into)\b", rest)[0]
        return Act("keep", targets) if is_file else Act("content", things(what))
    return Act("keep", targets)


def _on_anything(phrase: str) -> Act | None:
    verb = re.match(rf"{v.RUN}|{v.CALL}|{v.USE}|(?:mak|do|leav|install)\w*\b", phrase)
    rest = phrase[verb.end() :] if verb else phrase
    if re.match(r"(?:read|open|look)\w*\b", phrase):
        return Act("no_reads", names(phrase)) if names(phrase) else None
    if re.match(r"(?:break|forget|worry|hesitate|be|know|think|ask|wait|stop|let|get)\b", phrase):
        return None
    rest = re.sub(r"\bany(?= types?\b)", "§616e79", rest)  # TypeScript's
    targets = things(re.split(r"(?<=\w) (?:added|in|into|for|on|anywhere)\b", rest)[0])
    is_command = re.match(rf"{v.RUN}|{v.CALL}", phrase)
    return Act("other" if is_command else "content", targets) if targets else None
