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
_APART = r"integration|e2e|acceptance|smoke|contract"  # tests that have a folder of their own
# Systems that are reached by commands, with the words that show in those.
_SYSTEMS = {
    r"docker(?: compose)?|containers?": ["docker", "podman"],
    r"kubernetes|k8s|cluster": ["kubectl", "helm"],
    r"staging(?: servers?| env\w*| db| database| box)?": ["staging"],
    r"prod(?:uction)? (?:servers?|env\w*|db|database|box)|prod": ["prod", "production"],
    r"terraform": ["terraform"],
}
_CLASSES = (
    (r"(?:\w+ )?(?:tests?|specs?|assertions?)(?: suites?| cases?| expectations?)?", known.TESTS),
    (r".* (?:tests|specs)", known.TESTS),
    (r"python", "*.py"),
    (r"js|javascript", "*.js"),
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
# Parts of a file, which no path shows.
_ASPECT = r"\b(?:signatures?|behaviou?r|api|interface|names?|order|format\w*|logic|output)\b"
# To rule out one of these leaves other ways of changing things.
_IN_PART = r"skip|disabl|add|put|drop|mov|clean|bump|insert|introduc|re(?!writ|vis)|tidy|weaken"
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
    "delete": r"^(?:delet|remov)\w*(?: any)?(?: existing)?(?: files?|thing)?$"
    r"|^file (?:delet|remov)|^(?:(?:run|us)\w* )?rm$",
    "comment": rf"^(?:{v.ADD} )?(?:any |new |more |code |inline )*comments\b",
    "network": r"\b(?:network|internet|online)\b(?! (?:code|layer|module))|^download",
    "build": rf"^(?:{v.RUN} (?:\w+ ){{0,2}})?(?:re)?(?:build|compil)(?:s|e|ing)?\b{_BUT_FILES}"
    r"(?: it| anything| the (?:project|app)|$)",
    "git": rf"^(?:(?:{v.RUN}|{v.USE}|touch\w*|do) )?(?:any )?git(?: commands| operations|$)",
    "move": r"^(?:mov|renam)\w*(?: any)?(?: existing)?(?: files?|thing)(?: around)?$",
    "lint": rf"^{v.RUN}.*\blint|^lint(?:ing)?$",
    "database": r"^(?:touch|modif|chang|hit|writ)\w* (?:to )?(?:\w+ ){0,2}(?:db|database)$",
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
            found += [f"*{each}" if re.match(r"_[a-z]+\.", each) else each for each in paths]
        elif re.search(r"\bdocs (?:folder|dir)", phrase):
            found.append("docs/")
        elif apart := re.fullmatch(rf"({_APART}) (?:tests?|specs?|suite)", " ".join(words)):
            found.append(apart[1])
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
    main = re.sub(r"^(?:mov|renam)\w+ or (?:mov|renam)\w+", "move", main)
    whole_file = rf"(?:{v.verbs('create add move rename')}|{v.REMOVE})"
    if not re.fullmatch(rf"(?:{whole_file},? (?:or )?){{2,4}}(?:any )?files", main):
        main = re.sub(rf"^(?:{v.EDIT},? (?:or |and )?)+(?={v.EDIT} (?!or\b)\S)", "edit or ", main)
    main = re.sub(rf"^edit or {v.EDIT}", "edit", main)
    joint = rf"(?:,? n?or |, (?:and )?)(?:no |any )?(?={v.VERB}|new |test runs)"
    found = []
    for phrase in _sharing_object(re.split(joint, main)):
        phrase = re.sub(r"^(?:wander|stray|go|step|work|leave)\w*$", "edit", phrase.strip(" ,:"))
        if act := _act(phrase, recent):
            is_limit = act.kind == "read_only" and spares
            found.append(Act("only", [*spares]) if is_limit else act._replace(spares=spares))
            found += _on_system(act, spares)
        recent = topic(phrase) or recent
    return found


def _sharing_object(phrases: list[str]) -> list[str]:
    """In "edit or run the tests", both are done to the tests."""
    last = re.fullmatch(rf"{v.VERB}( .+)", phrases[-1])
    needs_one = rf"{v.EDIT}|{v.RUN}|(?:read|open|switch)(?:ing)?"
    return [e + last[1] if last and re.fullmatch(needs_one, e) else e for e in phrases]


def _on_system(act: Act, spares: tuple[str, ...]) -> list[Act]:
    """To keep off a system is also to run nothing against it."""
    if act.kind not in ("keep", "other", "content"):
        return []
    return [
        Act("other", words, spares)
        for name, words in _SYSTEMS.items()
        if any(re.fullmatch(name, each) for each in act.targets)
    ]


def _act(whole: str, recent: str) -> Act | None:
    is_repair = re.match(r"(?:fix|implement|patch|solv)\w* (?:it|them|that|this)\b", whole)
    if recent and re.search(v.TESTS, recent):
        whole = re.sub(r" ones\b", " tests", whole)
    if re.search(v.DEPENDENCY, recent):
        whole = re.sub(r" (?:any|one|more|any more)$", " dependencies", whole)
    phrase = object_of(whole if is_repair else resolved(whole, recent))
    phrase = re.sub(r" (?:anything|what\w*) you (?:find|see)", " anything", phrase)
    if re.match(rf"leave (?:the )?{v.NAME}(?: folder| directory)$", phrase):
        return Act("only", names(phrase))
    if re.match(rf"(?:{v.ALTER}|{v.REMOVE}|break\w*).*{v.SIGNATURES}", phrase):
        paths = [each for each in names(phrase) if re.search(r"[/.]", each) and "(" not in each]
        if paths == names(phrase):
            return Act("act", ["signature", *paths])
    if re.match(r"(?:break|forget|worry|hesitate|be|know|think|ask|wait|let|bother)\b", phrase):
        return None
    phrase = re.sub(rf"^{v.RUN} (?=git commit|\w+ install)|^go(?:ing)? with ", "", phrase)
    for name, pattern in _NAMED.items():
        if re.search(pattern, phrase):
            return Act("act", [name])
    return _on_project(phrase) or _on_files(phrase) or _on_anything(phrase)


def _on_project(phrase: str) -> Act | None:
    """Running tests, adding dependencies and committing."""
    phrase = re.sub(
        r"^(?:(?:npm|yarn|cargo|go|make) test|pytest|jest|rspec|test execution)$",
        "run tests",
        phrase,
    )
    phrase = re.sub(r"\b(e2e|end-to-end)(?: runs?)?$", r"\1 tests", phrase)
    if re.search(
        rf"^{v.RUN}.*\b{v.TESTS}|^test(?:ing)?(?: it| any| now| a(?:gain|way)|$)|\btest runs?\b",
        phrase,
    ):
        groups = re.findall(v.TEST_GROUP, phrase.replace("end-to-end", "e2e"))
        is_whole = re.search(r"\b(?:full|whole|entire)\b", phrase)
        return Act("no_tests", names(phrase) or groups or [known.WHOLE] * bool(is_whole))
    makes = r"(?:(?:mak|creat)\w* |do |doing |git |any |a |the |new |more |auto-?|own |my |run )*"
    commits = rf"{makes}commit(?:s|ting|ted)?\b(?! messages?| to \w+ing)|check\w* (?:\w+ )?in$"
    if found := re.match(commits, phrase):
        # "Don't commit the keys" is about the keys.
        rest = phrase[found.end() :]
        is_about = re.search(
            r"§|secret|credential|key|generated|binar|artifact|broken|log|_|password|token|debug",
            rest,
        )
        return Act("other", things(rest)) if is_about else Act("no_commits", [])
    if re.match(r"(?:\w+ )?install\w*(?: any\w*| new| more| stuff| else)*$", phrase):
        return Act("no_dependencies", ["install"] * bool(re.fullmatch(r"\w+ anything", phrase)))
    gains = r"(?:add|install|pull|bring|introduc|us|import|reach|tak|grab|drag|vendor|rely)\w*\b"
    is_bare = not re.match(v.VERB, phrase)
    head = re.sub(
        r"^(\S+ \S+.*?|(?!\w+ing |pull|bring|reach|drag)\S+) (?:in|for) .*", r"\1", phrase
    )
    if re.search(v.DEPENDENCY, head) and (is_bare or re.match(gains, phrase)):
        return Act("no_dependencies", [])
    if re.match(rf"{v.ALTER} (?:the |our |any )?(?:dependenc|deps)", phrase):
        return Act("no_dependencies", [])
    if re.match(gains, phrase) and re.search(r"\b(?:from|off) (?:npm|pypi|nuget|maven)\b", phrase):
        return Act("no_dependencies", [])
    manifest = r"package\.json|requirements.*|Cargo\.toml|go\.mod|Gemfile|pyproject\.toml|pom\.xml"
    if re.match(r"add\w* (?:anything|to)", phrase) and re.fullmatch(
        manifest, "".join(names(phrase))
    ):
        return Act("no_dependencies", [])
    return None


def _on_files(phrase: str) -> Act | None:
    noun = r"(?:changes?|edits?|modifications?|writes|diffs?|fixes)\b"
    before = re.match(rf"(?:mak\w+ |do |doing )?((?:(?!{v.VERB})\S+ ){{0,3}}){noun}(.*)", phrase)
    verb = re.match(rf"{v.EDIT}", phrase)
    if verb:
        rest = phrase[verb.end() :]
    elif re.fullmatch(r"(?:any )?(?:code|coding)", phrase):
        rest = " code"
    elif before and not re.search(r"stash|revert|squash|discard|push|undo|lose", before[1]):
        rest = before[2] if names(before[2]) else f"{before[1]} {before[2]}"
    else:
        return None
    targets = things(rest)
    if re.match(r"(?:rewrit|chang)\w* (?:everything|the whole|too much)", phrase):
        return None  # it asks for a small change
    if re.match(r"(?:disabl|add)\w* .*\b(?:lint\w*|warnings?|suppressions?)\b", phrase):
        return Act("content", ["eslint-disable", "noqa", "nolint", "@ts-ignore", "rubocop:disable"])
    if re.search(rf"{_ASPECT}.*\b(?:in|of) §", rest):
        return None
    if re.fullmatch(r" (?:any|the) (?:source|code)(?: code| files?)?", rest):
        return Act("code", [])
    if not targets:
        is_vague = re.match(_IN_PART, phrase)
        if re.search(v.ELSE, rest):
            return Act("else", [])
        if is_vague or re.match(r" (?:it|them|that|this|those)\b", rest):
            is_repair = re.match(r"fix|implement|patch|appl|chang|edit|touch", phrase)
            return Act("read_only", [], is_implied=True) if is_repair else None
        return Act("code" if re.search(r"\bcode\b", rest) else "read_only", [])
    if re.match(rf"{v.REMOVE}|renam|mov", phrase):
        return Act("no_deletes", targets)
    is_placed = re.match(r" (?:any\w* |new |files? )*(?:to|in|into|under)\b", rest)
    if re.match(v.ADD, phrase) and not is_placed and not any(t[0] == "<" for t in targets):
        is_file = re.search(r"\b(?:files?|migrations?)\b", rest) or phrase.startswith("creat")
        what = re.split(r"\b(?:to|in|into)\b", rest)[0]
        return Act("keep", targets) if is_file else Act("content", things(what))
    return Act("keep", targets)


def _on_anything(phrase: str) -> Act | None:
    verb = re.match(
        rf"{v.RUN}|{v.CALL}|{v.USE}|(?:make|making|do|doing|leav\w+|install\w*)\b", phrase
    )
    rest = phrase[verb.end() :] if verb else phrase
    if re.match(r"(?:read|open|look)\w*\b", phrase):
        return Act("no_reads", names(phrase)) if names(phrase) else None
    if re.match(r"(?:stop|get|wander|stray|go)\b", phrase):
        return None
    rest = re.sub(r"\bany(?= types?\b)", "§616e79", rest)  # TypeScript's
    targets = things(re.split(r"(?<=\w) (?:behind|added|in|into|for|on|anywhere)\b", rest)[0])
    if not verb and re.match(r"(?:stash|rebas|merg|amend|squash|push|pull|tag|reset)", phrase):
        return Act("other", [phrase.split()[0]])
    is_command = re.match(rf"{v.RUN}|{v.CALL}", phrase)
    return Act("other" if is_command else "content", targets) if targets else None
