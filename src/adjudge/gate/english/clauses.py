"""Splits a turn into clauses, in one spelling."""

import re
from collections.abc import Iterator

from adjudge.gate.english.vocabulary import EXCEPT, FINITE, LEAD, NAME, VERB

LONGEST_CLAUSE = 400  # patterns see no more at once, which keeps the time linear
_FILE = (
    r"[\w*.@~-]*/[\w*./@\[\]-]*|[\w*-]*(?:\.[\w-]+)*\.[A-Za-z]\w*(?:\(\))?|@[\w-]+|\w+(?:\(\)|!\()"
    r"|[A-Z][a-z]+file|__\w+__|README|CHANGELOG|LICENSE|CODEOWNERS|--?[a-z][\w-]*"
)
# In backquotes, these are still read as English.
_PLAIN = r"\w+ (?:run )?(?:test|install|commit)|pytest|jest|rspec|vitest|fix|improve"
_NOT_FILES = ("e.g", "i.e", "and/or", "w/", "w/o", "ci/cd", "/")
_NAMELY = (
    r"(?:(?:i\.e\.|that is|meaning|namely|so|everything|anything|all|the|files|stuff|whatever is"
    r"|it is|they are|lives?|in|under|inside|of),? ){0,4}"
)
_SPELLINGS = (
    (r"\b(?:pls|plz)\b", "please"),
    (r"\bu\b", "you"),
    (r"\bur\b", "your"),
    (r"\btho\b", "though"),
    (
        r"\b(not|never),? (?:under any circumstances?|for any reason|ever|i repeat,? \w+ not),?",
        r"\1",
    ),
    (r"\b(?:it is|it's) (?:\w+ )?(?:important|crucial|essential|vital) (?:that )?(?=you|not)", ""),
    (r"\b(?:rule|condition|constraint|thing i ask)(?: \w+){0,2} is (?:that )?(?=you|no)", ": "),
    (r"\bi(?:'d| would) (?:\w+ )?(?:appreciate|prefer|rather)(?: it)?(?: if)? you left", "leave"),
    (r"(?<=\w) (?:actually|really|literally|simply)\b", ""),
    (r"\bgo ahead(?:,| and) (?!but|just|only)", "go ahead with "),
    (
        r"\b(?:do ?n[o']?t (?:be afraid|hesitate)|no need to ask before you) (?:to )?",
        "feel free to ",
    ),
    (
        r"\b(?:do ?n[o']?t|no need to) (?:be|feel) (?:shy|scared|timid|bad) (?:about|of|to) ",
        "feel free to ",
    ),
    (
        r"\b(?:grubby |sticky |little )?(?:paws|mitts|fingers|hands) (off|out of|away from)\b",
        r"hands \1",
    ),
    (r"\bkeep (?:your )?hands (?=out of|away from)", "keep "),
    (r"\bw/o\b", "without"),
    (r"&|\band/or\b", "and"),
    (r"\b(?:can'?t|cannot)\b", "can not"),
    (r"\bwon'?t\b", "will not"),
    (r"\b(do|does|did|is|are|was|were|should|must|would|could|need|have|has)n'?t\b", r"\1 not"),
    (r"\bi'?m\b", "i am"),
    (r"\bill\b", "i will"),
    (r"\blet'?s\b", "let us"),
    (r"\b(that|what|there)s\b|\b(its)(?= (?:all|fine|ok|okay|frozen|off)\b)", r"\1\2's"),
    (r"\bits's", "it is"),
    (r"\b(you|they)re\b", r"\1 are"),
    (r"'ll\b", " will"),
    (r"'re\b", " are"),
    (r"'ve\b", " have"),
    (r"'d\b", " would"),
    (r"\b(it|that|what|there|here|everything|nothing|else)'s\b", r"\1 is"),
    (r"'s(?= (?:fine|ok|okay|off|frozen|all|not|mine|yours)\b)", " is"),
    (r"[*_]{1,2}(?=\w)(?<!\w_)|\*+", ""),
    (r"\s+", " "),
    # A path in brackets says which thing is meant, and the clause goes on after it.
    (rf"(?<=\w) \({_NAMELY}({NAME}(?:(?:,| and| or) {NAME}){{0,9}})(?: folder| dir\w*)?\)", r" \1"),
    (rf"(?<=\w), ({NAME}),(?= {FINITE})", r" \1"),
    (r" \([^()§]{1,60}\)(?= (?:is|are|must|should|stays?|alone|untouched)\b)", ""),
    (r"\b(with|add|make|want|need|introduce) (?:exactly |absolutely )?(?:zero|0) ", r"\1 no "),
    (r"\bnot (?:a single|even one|one single) (?=new|more|extra)", "no "),
    (rf"\b({VERB}) neither ", r"do not \1 "),
    (rf"\bneither (?={VERB}(?<!s) )", "do not "),
    (r"\bneither (?:of |(?=(?:\S+ ){1,6}nor ))", "none of "),
    (r"^(?:would you |do you )?mind (?=not |leaving)", "can you "),
    (r"\byou leaving\b", "you leave"),
    (r" = ", " is "),
    (r",? (?:(?:as|so) long as|provided(?: that)?|on (?:the )?condition that) ", "; "),
    (rf"(?:,? while|,? but|,) (?:leaving|keeping) (?=(?:the )?(?:{NAME}|tests))", "; leave "),
    (
        r"^if you [^,]{0,20}need to ([^,]{1,80}),? (?:please )?(?:ask|check with)\b",
        r"ask before you \1;",
    ),
    (
        r"^if you [^,]{0,20}need (an?[^,]{1,40}),? (?:please )?(?:ask|check with)\b",
        r"ask before you add \1;",
    ),
    (r"\b(?:go )?(?:pok|muck|monkey|play)(?:e|ing)? (?:around |about )(?:in|with)\b", "mess with"),
    (r"(?<=not )go (?:in )?there\b", "touch it"),
    (r"\b(stay|steer|keep) (?:well )?(?:clear|away|out)(?=[.!]*$|,)", "stay out of it"),
    (r"\b(?:do-not|don't)-(?:touch|edit)\b", "no-touch"),
    (r"\b(is|are) my (?:department|responsibility|task)\b", r"\1 my job"),
    (r"\bhold (?:the |any |all |your )?(?=commits?\b)", "no "),
    (r"\b(?:put|check) (?:anything|it|this) in(?:to)? git\b", "commit"),
    (r"\bsave (?:the )?(?:test runs?|tests|testing) for (?=ci\b|me\b)", "leave the tests to "),
    (r"\bgive (the (?:\w+ )?(?:tests|specs|suite)) (?:a|another) (?:go|run|try|spin)", r"run \1"),
    (r"\bensure\b", "make sure"),
    (rf"\bmake sure (?:that )?(nothing(?: \S+){{0,4}}) is (?={VERB})", r"\1 gets "),
    (r"^i (commit|run the tests), (?:you do not|not you)\b", r"i will \1"),
    (r"\bread access only|\bonly (?:have )?read access", "read-only"),
    (r"\byou have read-only(?: access)?", "read-only"),
    (
        r"\b(?:exclude|omit) (.{1,200}?) from (?=(?:your|the) (?:change|edit|diff|refactor))",
        r"do not edit \1 as ",
    ),
    (rf"^preserve ({NAME})(?: exactly)?\.?$", r"leave \1 alone"),
    (r"\b(?:is|are) on me\b", "is my job"),
    (rf"\b(?:nobody|no one) (?:touches|edits|changes) (?=the tests|{NAME})", "do not touch "),
    (r"\b(?:i|we) (?:would (?:like|prefer)|want|need|should|have) to (?=avoid|not )", ""),
    (r"\b(?:we should|it is best to|best to) (?=avoid|leave|stay|stick)", ""),
    (r"\b(?:let us|(?:you had |had )?better|(?:it is )?best) not(?: to)?\b", "do not"),
    (r"^(?:pretend|assume) (?:that )?(?=§)", ""),
)
_SUBJECT = (
    r"(?:i|you|we|it|they|do not|never|no|nothing|only|just|please|not|hands(?= off)|everything)\b"
)
_BREAK = (
    r"(; ?|: | -+ | ?[\u2013\u2014] ?|[()]|, (?:and |but |so |then )?"
    rf"| (?:so|because|since|although|then|plus) | and (?={_SUBJECT}|{VERB}(?! (?:is|are)\b))"
    r"|(?<!anything)(?<!nothing)(?<!everything)(?<!file)(?<!anywhere) but"
    r" | (?=(?:rather than|instead of) )|(?<=[a-z0-9]) (?=(?:please )?do not (?!have|need))"
    r"(?<!\bi )(?<!you )(?<!we )(?<!they )(?<!that )(?<!which )(?<!please )(?<!who )(?<!s ))"
)


def hide(name: str) -> str:
    return "§" + name.encode(errors="replace").hex()


def names(text: str) -> list[str]:
    """The paths and pieces of code in normalised text."""
    hidden = (each[1:] for each in re.findall(NAME, text))
    return [bytes.fromhex(e[: len(e) // 2 * 2]).decode(errors="replace") for e in hidden]


def sentences(text: str) -> Iterator[str]:
    """An item of a list is joined to its heading, where it needs that to make sense."""
    heading = ""
    for line in text.split("\n"):
        item = re.sub(r"^\s*(?:[-*\u2022]|\d+[.)])\s+", "", line).strip()
        if heading and item and item != line.strip() and not _is_clause(normalise(item[:200])):
            item = f"{heading} {item}"  # as under "Do not touch:"
        elif heading.lower().startswith(("don't:", "do not:", "never:")) and item != line.strip():
            item = f"{heading[:-1]} {item}"
        elif item and item == line.strip():
            heading = re.split(r"[.!?] ", item[-120:])[-1] if item.endswith(":") else ""
        for each in re.split(r"(?<=[.!?])(?<!e\.g\.)(?<!i\.e\.)\s+", item):
            is_followed = each.endswith(":") and heading and line.strip() + "\n" in text
            if each and not (is_followed and _is_open(each)):
                yield from (each[n : n + 600] for n in range(0, len(each), 600))


def normalise(sentence: str) -> str:
    text = re.sub(r"(?<![`#])(?<!# )(?:# ?)?(type: ?ignore)", r"`\1`", sentence.replace("§", " "))
    text = re.sub(r"`([^`]{1,80})`|[^\s,;`]+", _hidden, text).lower()
    for pattern, spelling in _SPELLINGS:
        text = re.sub(pattern, spelling, text)
    return text.strip(" .!?")


def clauses(sentence: str) -> list[str]:
    first, *rest = re.split(_BREAK, normalise(sentence))
    found = [first]
    for n in range(0, len(rest), 2):
        mark, piece = rest[n], rest[n + 1]
        if _continues(found[-1], mark, piece, "".join(rest[n + 1 : n + 8])):
            found[-1] += (mark if mark[0] in ",:" or mark == " and " else " ") + piece
        else:
            found.append(piece)
    return [each.strip(" ,:.!")[: LONGEST_CLAUSE * 2] for each in found if each.strip()]


def without_questions(sentence: str) -> list[str]:
    """Its clauses, up to where it starts to ask. A polite request is no question."""
    found = clauses(sentence)
    if not sentence.endswith("?"):
        return found
    asks = rf"{LEAD}(?:wh\w+|how|do not you|(?!do not){FINITE}|any\w*)\b"
    for n, each in enumerate(found):
        if re.match(rf"{LEAD}(?:(?:can|could|will) you|would you (?:please|mind))", each):
            return found
        if re.match(asks, each) or each.startswith("would you"):
            return found[:n]
    return found[:-1]


def _hidden(found: re.Match[str]) -> str:
    if found[1] and re.fullmatch(_PLAIN, found[1]):
        return found[1]
    if found[1]:
        return hide(found[1])
    word = found[0].lstrip("([").removeprefix("**").removesuffix("**")
    word = word if word.endswith("()") else word.rstrip(".:!?)").removesuffix("'s")
    if len(word) > 120 or word.lower() in _NOT_FILES or not re.fullmatch(_FILE, word):
        return found[0]
    return found[0].replace(word, hide(word), 1)


def _is_open(heading: str) -> bool:
    """It is nothing without its list, and "Do not touch:" must not mean "touch nothing"."""
    return not re.search(r"[,;]", heading)


def _is_clause(piece: str) -> bool:
    starts = rf"{LEAD}(?:{_SUBJECT}|{VERB}(?<!s) |rather than|instead of|commit\b)"
    ends = r"only$|untouched$|unchanged$|off[- ]limits$|(?:depends?|rel(?:y|ies)) on"
    return bool(re.match(starts, piece) or re.search(rf"\b(?:{FINITE}|{ends})", piece))


def _continues(before: str, mark: str, piece: str, ahead: str) -> bool:
    """A list goes on past its commas, and an exception belongs to its rule."""
    if re.match(EXCEPT, piece) and before:
        return True
    if mark == " and " and re.search(
        r"\b(?:was|were|there (?:is|are)|ha[sd]|got|see) no\b", before
    ):
        return piece.startswith("no ")  # a report goes on
    if mark == ": " and re.fullmatch(rf"(?:do not|never) {VERB}", piece) and not _is_clause(before):
        return True
    if mark[0] not in ",:(" or re.fullmatch(LEAD, before) or re.fullmatch(LEAD, piece):
        return False
    if re.match(r"n?or\b", piece):
        return True
    if mark == ", " and re.search(r"\b(?:not|never)\b", before) and re.match(VERB, piece):
        return bool(re.match(rf"[^,;]*(?:, [^,;]*)?,? n?or {VERB}", ahead))
    if re.fullmatch(rf"{LEAD}(?:{NAME}(?:, )?)+", before) and mark[0] == ",":
        return bool(re.match(rf"{NAME}", piece))
    is_thing = re.match(rf"(?:{NAME}|the |any|our |\w+(?: \w+)?(?:$| or | and ))", piece)
    is_aside = re.match(
        r"thank|cheers|lgtm|sorry|go\b|fine|good|great|period|ever|ok|\w+ it$|\w+ away$"
        r"|understood|right$|clear$|yeah|agreed|deal$|alright",
        piece,
    )
    return bool(is_thing) and not is_aside and not _is_clause(piece) and "but" not in mark
