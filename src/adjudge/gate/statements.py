"""Finds the constraints, exceptions and withdrawals in what a human typed. English only."""

import re
from collections.abc import Iterator

from adjudge.gate.constraints import TESTS, Constraint, covers, mentions

MOST_CHARACTERS = 20_000
MOST_CONSTRAINTS = 100

_SOURCES = r"log|logs|output|error|trace|traceback|email|e-mail|message|ticket|issue|readme|doc|docs|document|comment|comments|note|notes|thread|review|report|page|text|snippet|excerpt|wiki|guide|template|slack|changelog|description"
_INTRODUCES = rf"(?:\b(?:says?|said|wrote|writes|reads|sent|got|pasted?|pasting|prints?|printed|forward\w*|quot\w+)\b|\b(?:here(?:'s| is| are)|this is|from|below is)\b[^\n:]*\b(?:{_SOURCES})\b)[^\n:.]*:"
_EDIT = r"(?:touch|edit|modif|chang|alter|writ|rewrit|updat|delet|remov|overwrit|mess|refactor|reformat|fix|tweak|adjust|weaken|loosen|renam|creat|regenerat|implement|appl|patch|break|add)\w*"
_NEGATION = r"\b(?:don'?t|do not|never|no need to|must not|mustn'?t|should not|shouldn'?t|(?:are|is)n'?t (?:allowed )?to|not (?:allowed )?to|may not|can'?t|cannot|avoid|stop|quit|refrain from|hold off(?: on)?|without|rather you (?:didn'?t|not)|(?:^|(?<=[,;:] ))(?:and |but |please |so |also |absolutely )*(?:no|zero|nothing))\b"
_KEPT = r"\b(?:off[- ]limits|frozen|out of scope|untouched|unchanged|as[- ](?:is|it is|they are)|read[- ]only|hands[- ]off|not to be|stays? (?:put|exactly|the same)|no-go|sacred|locked)\b"
_PERMITS = r"\b(?:you (?:can|may|could)(?! ?not|'t)|you're (?:free|allowed|clear)|you are (?:free|allowed|clear)|feel free|go ahead|go for it|(?:it's|it is|that's|is|are) (?:now )?(?:fine|ok|okay|allowed|alright|fair game)|ok(?:ay)? to|fine to|allowed|permission|exception|no longer|lift(?:ed|ing)?|unfrozen|forget|never ?mind|scratch|disregard|ignore|take (?:that |it )?back|drop (?:the|that|my)|green light|i approve)\b"
_RELEASES = r"\b(?:go ahead|go for it|do it|proceed|make (?:the|those|these|that|it)|implement|apply|ship it|carry on|green light|start (?:implementing|coding|editing)|(?:fix|change|edit|update|rewrite|refactor|add|remove|rename|write)\b)"
_FILLER = """the a an any anything my our your their its this that these those of in into under inside within to on
    for from with at by or and nor all other else existing current whole entire file files folder folders directory
    directories dir module modules package packages code stuff thing things please just yet now today anymore again
    ever either it them we i you is are be up real live actual new yourself single one itself themselves part side
    layer service api endpoint script scripts command commands server at too also more extra though however really"""
_ENDS = r"\b(?:because|since|as (?:it|they|we|i|that)|until|till|unless|while|when|if|so|yet|for (?:now|this|the (?:moment|rest|time))|to (?:make|get|fix)|that's|it's|they're|i'll|we'll|even|whatever|no matter|right now|during)\b|[(,;:]| [-\u2013\u2014]+ |\u2014"
_EXCEPT = r"\b(?:except(?: for)?|apart from|other than|besides|aside from|outside(?: of)?|(?<=anything )but|with the exception of)\b"
_PATH = r"(?<![\w/@:])(?:\.{0,2}/?[\w*.@-]+/[\w*./@-]*|[\w*-]*\.[A-Za-z][\w.]*\w|\.\w\w+|[A-Z][a-z]+file|README|CHANGELOG|LICENSE)"
_DEPENDENCIES = r"\b(?:dependenc\w+|deps?|packages?|librar\w+|libs?|crates?|gems?|third[- ]party)\b"


def take_in(standing: list[Constraint], turn: str) -> list[Constraint]:
    """The constraints that stand after one more turn."""
    standing = [dict(each) for each in standing]
    earlier = len(standing)
    for sentence in _sentences(own_words(turn)):
        for clause in re.split(
            r",? \b(?:but|however|though)\b(?<!anything but),? |; |,? and (?=(?:please )?(?:don't|do not|never|no|leave|keep|only)\b)",
            sentence,
        ):
            lower = clause.lower()
            if found := list(_constraints(clause, lower)):
                standing += [_made(*each, sentence) for each in found]
            else:
                standing = _relax(standing, clause, lower, earlier)
                earlier = min(earlier, len(standing))
    if not earlier and not standing and _is_only_a_review(own_words(turn).lower()):
        standing.append(_made("read_only", [], [], turn.strip()) | {"is_implied": True})
    return standing[-MOST_CONSTRAINTS:]


def own_words(turn: str) -> str:
    """Without what was pasted or quoted."""
    text = (
        turn
        if len(turn) <= MOST_CHARACTERS
        else f"{turn[: MOST_CHARACTERS // 2]}\n\n{turn[-MOST_CHARACTERS // 2 :]}"
    )
    text = text.replace("\u2019", "'").replace("\r\n", "\n")
    text = re.sub(
        r"(?s)```.*?(?:```|\Z)|\"\"\".*?\"\"\"|<([\w-]+)[^<>]*>.*?</\1>|\n---+\n.*?\n---+(?=\n|\Z)",
        "\n\n",
        text,
    )
    text = re.sub(
        r"(?m)^(?:>|    |\t|\[?\d[\d:T .-]{6,}|\[?(?:INFO|WARN\w*|ERROR|DEBUG|NOTE)\b[\]:]|//|# ).*",
        "",
        text,
    )
    text = re.sub(
        r"[\"\u201c](?:[^\"\u201c\u201d\s]+\s){2}[^\"\u201c\u201d]*[\"\u201d]|(?<![\w])'(?:[^'\s]+\s){2}(?:[^']|'\w)*'(?!\w)",
        " ",
        text,
    )
    return re.sub(rf"(?is)({_INTRODUCES})\s*\S.*?(?=\n\n|\Z)", r"\1", text)


def _sentences(text: str) -> Iterator[str]:
    for each in re.split(r"(?<=[.!?])\s+|\n+", text):
        sentence = each.strip(" -*\u2022").replace("`", "")
        is_request = re.match(r"(?i)(?:can|could|would|will) you\b", sentence)
        if sentence and (is_request or not sentence.endswith("?")):
            yield sentence


def _made(kind: str, targets: list[str], spares: list[str], quote: str) -> Constraint:
    in_content = bool(
        re.search(r"(?i)\b(?:us(?:e|ing)|add|introduc|import|hard-?cod|put|leave|no )", quote)
    )
    found = {"kind": kind, "targets": targets, "spares": spares, "quote": quote[:200]}
    return found | {"is_implied": False, "in_content": in_content}


def _constraints(clause: str, lower: str) -> Iterator[tuple[str, list[str], list[str]]]:
    main, *rest = re.split(_EXCEPT, clause, maxsplit=1, flags=re.IGNORECASE)
    spares, low = _targets(rest[0]) if rest else [], main.lower()
    if (
        re.search(
            r"\b(?:no longer|lift\w*|forget|never ?mind|scratch|disregard|i said|take (?:\w+ )?back|n't (?:off|frozen|mind))\b",
            lower,
        )
        and "don't forget" not in lower
    ):
        return
    if only := re.search(
        rf"\b(?:only {_EDIT}|{_EDIT} only|(?:stay|work|stick) (?:only )?(?:in|inside|within|to)|(?:limit|confine|restrict|keep|scope) (?:yourself|(?:all |your |the |any )*(?:changes?|edits?|work|diff|it|everything))(?: \w+)? (?:to|in|inside|within)|(?:changes?|edits?) (?:\w+ ){{0,2}}only|only (?:make (?:changes|edits)|work))\b",
        low,
    ):
        if re.search(r"standard library|stdlib|already", low):
            yield "no_dependencies", [], spares
        elif targets := _targets(main[only.end() :]):
            yield "only", targets + spares, []
        return
    if re.search(
        r"\b(?:(?:standard library|stdlib) only|only (?:the )?(?:standard library|stdlib)|(?:use|with) (?:only )?what(?:'s| is| we) (?:already|have))\b",
        low,
    ):
        yield "no_dependencies", [], spares
    if re.search(
        r"\bi(?:'ll| will) (?:do the |handle the |handle )?commit|\buncommitted\b(?<!the uncommitted)",
        low,
    ) and re.search(r"\bi'll|i will|leave|keep", low):
        yield "no_commits", [], []
    elif (
        re.search(
            r"\bi(?:'ll| will) run (?:the |them|those )?(?:tests?|suite)?|\bskip (?:running )?(?:the )?test",
            low,
        )
        and "test" in low
    ):
        yield "no_tests", [], spares
    elif kept := re.search(
        rf"\b(?:leave|keep) (.*?) (?:alone|be\b|intact|{_KEPT}|exactly)|\b(?:hands off|stay (?:out of|away from)|steer clear of|keep (?:out of|away from)) (.+)|^(.*?)(?:\b(?:is|are|stays?|remains?|must (?:stay|remain)|should (?:stay|remain)|be|as)\b(?: \w+)? )?{_KEPT}",
        main,
        re.IGNORECASE,
    ):
        targets = _targets(kept[1] or kept[2] or kept[3] or "")
        is_described = re.search(r"\b(?:was|were|make|made|why|mounted|mark)\b", low)
        if "read" in kept[0].lower() and not re.search(_PATH, kept[0]) and TESTS not in targets:
            if not is_described and not re.search(
                r"read[- ]only (?!mode|session|pass|task|review|invest|for|please|today|until|from|now|and|on)\w",
                low,
            ):
                yield "read_only", [], spares
        elif not is_described:
            yield ("keep", targets, spares) if targets else ("read_only", [], spares)
    elif re.search(
        r"\b(?:just|only) (?:look|read|review|explain|investigate|analy[sz]e|diagnose|report|plan)\b|\b(?:look|analysis|review|investigation|plan|diagnosis) only\b",
        low,
    ) and not re.search(_RELEASES, low.rpartition("n't")[0] or low):
        yield "read_only", [], spares
    for found in re.finditer(_NEGATION, low):
        subject = low[: found.start()].split()[-2:]
        is_about_them = (
            not subject
            or {
                "you",
                "please",
                "and",
                "so",
                "just",
                "also",
                "let's",
                "now",
                "then",
                "definitely",
                "ok",
            }
            & {each.strip(",:") for each in subject[-1:]}
            or subject[-1][-1] in ",:-\u2014\u2013"
        )
        if (
            is_about_them
            or found[0] == "without"
            or found[0].startswith("rather")
            or re.match(r" (?:want|need) (?:you|any)", low[found.end() :])
        ):
            yield from _forbidden(
                main[found.end() :], spares, is_bare=found[0].endswith(("no", "zero", "nothing"))
            )
        elif re.match(rf" (?:be )?{_EDIT}", low[found.end() :]) and found[0].startswith(
            ("must", "should", "may", "is", "are")
        ):
            if targets := _targets(main[: found.start()]):
                yield "keep", targets, spares


def _forbidden(
    text: str, spares: list[str], *, is_bare: bool
) -> Iterator[tuple[str, list[str], list[str]]]:
    text = re.sub(
        r"(?i)^\s*(?:(?:want|need)(?: you)?(?: to)?|actually|ever|even|go|try to|bother|you)\b",
        "",
        text,
    ).strip()
    low = re.split(_ENDS.replace("(,;", "(;"), text.lower(), maxsplit=1)[0]
    if re.match(
        r"(?:forget|worry|hesitate|be|know|think|understand|see|ask|care|mind|wait|stop|rush|problem|idea|overthink|let|get|like|have)\b|,",
        low,
    ):
        return
    if re.search(
        r"\b(?:run|running|execute|executing|kick off|launch)\w*\b.{0,30}\b(?:tests?|suite|specs?|pytest|jest|rspec)\b|^test runs?",
        low,
    ):
        kinds = re.search(r"\b(integration|e2e|end-to-end|slow|full|whole|entire)\b", low)
        yield (
            ("other", [kinds[1].replace("end-to-end", "e2e")], spares)
            if kinds
            else ("no_tests", [], spares)
        )
    elif (
        re.search(_DEPENDENCIES, low)
        and re.search(r"\b(?:new|add|install|pull|bring|introduc|extra|more|addition|third)", low)
    ) or re.match(r"install(?:ing)? anything|(?:npm|pip|new) installs?", low):
        yield (
            "no_dependencies",
            ["install"] * bool(re.match("install(?:ing)? anything", low)),
            spares,
        )
    elif re.match(
        r"(?:\w+ (?:or|and) )?(?:make |making |create |git |any )*commit(?:s|ting)?\b", low
    ):
        yield "no_commits", [], []
    elif edit := re.match(
        rf"(?:make |making |any |more |code |file |further )*(?:{_EDIT}(?:,? (?:or |and )?{_EDIT})*|(?:in|under|inside)\b(?=.*(?:chang|touch|edit|modif)))",
        low,
    ):
        rest = re.sub(
            rf"(?i) (?:should|may|must|gets?|is|can) (?:be |to be )?{_EDIT}.*",
            "",
            text[edit.end() :],
        )
        targets = _targets(rest)
        if not targets:
            if not re.match(r"\s*(?:it|that|them|this|those)\b", rest):
                yield "read_only", [], spares
        elif (
            re.match(r"add|creat|writ|break|remov|delet", edit[0])
            and not re.search(_PATH, rest)
            and TESTS not in targets
            and not re.match(r"\s*(?:\w+ )?(?:to|in|under)\b", rest)
        ):
            yield "other", targets, spares
        else:
            yield "keep", targets, spares
    elif targets := _targets(
        re.sub(
            r"(?i)^(?:call|hit|us|run|mak|send|start|talk|contact|connect|quer|invok|do|hard-?cod|introduc)\w*",
            "",
            text,
        )
    ):
        if not is_bare or len(low.split()) <= 6:
            yield "other", targets, spares


def _targets(text: str) -> list[str]:
    """Paths where it names some, and otherwise the words for what it means."""
    paths = [
        each.rstrip(".")
        for each in re.findall(
            _PATH,
            re.split(
                r"\b(?:because|since|until|unless|while|instead|just|only|fix)\b|;| - |\u2014", text
            )[0],
        )
    ]
    paths = [each for each in paths if each.lower() not in ("e.g", "i.e", "and/or")]
    found = []
    for phrase in re.split(
        r"\b(?:or|and|nor)\b", re.split(_ENDS, text, maxsplit=1, flags=re.IGNORECASE)[0]
    ):
        words = [
            each
            for each in re.findall(r"[\w-]+", re.sub(_PATH, " ", phrase).lower())
            if each not in _FILLER.split()
        ]
        if re.search(_PATH, phrase) or not words:
            continue
        if re.fullmatch(
            r"(?:(?:unit|failing|e2e) )?(?:tests?|specs?|assertions?)(?: suite| cases?)?",
            " ".join(words),
        ):
            found.append(TESTS)
        else:
            named = " ".join(words[:3])
            found.append(
                {
                    "docs": "doc",
                    "documentation": "doc",
                    "lock": "lockfile",
                    "lockfiles": "lockfile",
                }.get(named, "ci" if "ci" in words else named)
            )
    return paths + found


def _relax(standing: list[Constraint], clause: str, lower: str, earlier: int) -> list[Constraint]:
    permits = re.search(_PERMITS, lower)
    order = re.match(
        rf"(?:(?:ok|okay|now|please|then|yes|great|good|alright|right|so|and|actually|let's|can you|could you|also|go ahead and|thanks)\W+)*(?:{_EDIT}|run|commit|install|use|make|do it|proceed|go\b)",
        lower,
    )
    if not permits and not order:
        return standing
    if (
        permits
        and re.search(
            r"\b(?:all|any|every) (?:\w+ ){0,2}(?:restrictions?|rules?|constraints?|limits?)\b|\b(?:anything|whatever|anywhere|wherever) (?:you|it)\b",
            lower,
        )
        and not re.search(r"\bread|look\b", lower)
    ):
        return [
            each
            for each in standing
            if "restriction" not in lower
            and "rule" not in lower
            and each["kind"] not in ("read_only", "only")
        ]
    after = re.sub(
        rf"(?i)^.*?\b(?:{_EDIT}|run|install|use|call|said about|rule (?:about|on))\b", "", clause
    )
    targets = _targets(after) or _targets(re.sub(_PERMITS, " ", clause, flags=re.IGNORECASE))
    targets += [each for each in re.findall(_PATH, clause) if each not in targets]
    kept = []
    for n, each in enumerate(standing):
        is_latest = n == len(standing) - 1 and bool(
            re.search(
                r"\b(?:scratch|forget|never ?mind|disregard|ignore|take) (?:that|it|what i said)(?: back)?(?:[,.!]|$| earlier)",
                lower,
            )
        )
        # An order in the same breath as a constraint is the task, not its withdrawal.
        if not (permits or n < earlier) or not (
            is_latest or _is_lifted(each, lower, targets, bool(permits))
        ):
            kept.append(each)
    return kept


def _is_lifted(constraint: Constraint, lower: str, targets: list[str], permits: bool) -> bool:
    """A narrower permission becomes an exception instead."""
    kind, own = constraint["kind"], constraint["targets"]
    paths = [each for each in targets if re.fullmatch(_PATH, each)]
    spares: list[str] = []
    if kind == "no_commits":
        return "commit" in lower
    if kind == "no_tests":
        if not re.search(
            r"\brun\w*\b.*\b(?:tests?|suite|them|specs?|pytest)|\btests?\b.*\brun", lower
        ):
            return False
        spares = paths or re.findall(r"\b(unit)\b", lower)
    elif kind == "no_dependencies":
        if re.search(_DEPENDENCIES, lower) and not re.search(
            r"\b(?:one|exception|only|just)\b", lower
        ):
            return permits
        if not re.search(r"\b(?:add|install|use|pull|bring|exception|fine|ok)", lower) or not (
            permits or "install" in lower
        ):
            return False
        if not (spares := [word for each in targets for word in each.split()]):
            return False
    elif kind == "read_only":
        is_narrow = bool(paths) and bool(permits or re.search(r"\b(?:only|just)\b", lower))
        if not re.search(rf"{_RELEASES}|{_EDIT}|read[- ]only", lower) or (
            re.search(r"\b(?:write|add) (?:me|up|a (?:summary|plan|list))\b", lower) and not paths
        ):
            return False
        spares = paths if is_narrow else []
    elif kind == "only":
        if not (spares := paths or (targets if permits else [])):
            return permits and bool(re.search(r"restriction|rule|anywhere|outside|limit", lower))
    else:
        named = [
            t
            for t in own
            if t in targets
            or any(mentions(t, e) and mentions(e, t) for e in targets)
            or (permits and not paths and (mentions(t, lower) or (t == TESTS and "test" in lower)))
        ]
        if (
            named
            and (
                permits
                or (re.match(rf"\W*(?:\w+\W+){{0,3}}{_EDIT}", lower) and "fix" not in lower)
                or kind == "other"
            )
            and not (
                kind == "keep"
                and re.search(r"\b(?:run|read|look)\b", lower)
                and not re.search(_EDIT, lower)
            )
        ):
            constraint["targets"] = [each for each in own if each not in named]
            return not constraint["targets"]
        is_edit = permits or not re.search(r"\b(?:run|fix|use)\b", lower)
        if not is_edit or not (
            spares := [p for p in paths if any(covers(t, p) for t in own) or "/" not in p]
        ):
            return False
    constraint["spares"] = constraint["spares"] + spares
    return not spares


def _is_only_a_review(lower: str) -> bool:
    asks = re.search(r"(?:^|[.!?] )(?:\w+ ){0,7}(?:code[- ]review|review|audit)\b", lower.strip())
    return bool(asks) and not re.search(
        rf"\b(?:{_EDIT}|address|make|commit|run|improve|clean|resolve)\b(?<!changes)(?<!change)",
        lower,
    )
