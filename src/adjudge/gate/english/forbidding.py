"""The constraints that one clause lays down."""

import re

from adjudge.gate.english import vocabulary as v
from adjudge.gate.english.clauses import names
from adjudge.gate.english.hints import gist
from adjudge.gate.english.objects import Act, acts, object_of, resolved, things, topic

_READ_ONLY = Act("read_only", [])
_DO_NOT = (
    r"(?:(?:do not|never|not to|not(?= \w+ing\b)|avoid|stop(?: short of| before)?|quit"
    r"|refrain from|no need (?:to|for)"
    r"|hold (?:off|back)(?: on| from| with)?|resist(?: the urge to)?|rather than|instead of|pause"
    r"|(?:there is )?no (?:point|reason)(?: in| to)?|steer clear of(?= \w+ing)|lay off"
    r"|(?:under no circumstances?|on no account|at no point)(?: (?:should|are|may|do) you)?"
    r"|(?:you|we) (?:(?:must|should|may|can|are|will|shall|need) (?:not|never)|do not|never)"
    r"(?: (?:allowed|permitted|supposed|going|cleared|need|get|want|have permission))?"
    r"|you are (?:forbidden|banned)(?: from)?|i forbid you(?: from)?|wait (?:on|with|to)"
    r"|i am not (?:asking|looking)(?: you| for)?|(?:it is|that is) not your job"
    r"|(?:i|we) (?:really )?(?:do not|never) (?:want|need)(?: you)?"
    r"|(?:i |we )?(?:would )?(?:rather|prefer|appreciate)(?: it)?(?: if| that)?(?: you| we)?"
    r"(?: did| do| would)? not)"
    r"(?: (?:to|ever|even|actually|go(?! near| into)(?: and)?|try|attempt|bother|you|dare|yet"
    r"|start(?= \w+ing)))*\b:? )"
)
_NONE = (
    r"(?:(?:there (?:should|must|will|is to|are to) be|i want|we want|make|with|i expect) )?"
    r"(?:no|zero) (?:more |further )?"
)
# Says when or where the order after it holds, as in "during the audit leave them alone".
_SETTING = (
    r"(?:for|during|in|on|throughout|until|while|as|per|from|this|tonight|given)\b(?: \S+){0,7}? "
    r"(?<!users )(?<!\bto )(?<!\bi )(?<!\bwe )(?<!\bthey )(?<!\bis )(?<!\bare )"
    r"(?<!\bshould )(?<!\bwill )"
    rf"(?=(?:please|leave|treat|stay|avoid|stick|hands off|you (?:may|must) (?:not|only))\b"
    rf"|(?:never|only) {v.VERB}(?<!s)(?<!ed)|no (?:new|more) )"
)
_PLEASANTRY = (
    r"(?:problem|worries|rush|idea|luck|hurry|thanks|pressure|need|wait|longer|one|way|matter"
    r"|clue|errors?|wonder|doubt|big|objections?|restrictions?|limits?|output|response)\b"
)
_MAY_NOT = (
    r"(?:(?:must|should|may|can|shall) (?:not|never)|(?:is|are) (?:not|never)(?: allowed| meant)?"
    r" to|(?:does|do) not get)"
)
_PASSIVE_END = (
    r"(?:$| (?:by|at|in (?:any|this|your)|under|until|with$|for (?:now|this|any)|as part|during"
    r"|today|here|yet|either|whatsoever|please|on this|without|unless|except|right now))"
)
_WORK = (
    r"(?:yourself|(?:all |your |the |any |this |of )*"
    r"(?:changes?|edits?|work|diff|fix|it|everything|pr|scope|modifications|refactor|patch))"
)
_INSIDE = r"(?:to|in|inside|within|under|on)\b"
_CONFINED = r"(?:confined|limited|restricted|scoped|contained|strictly|entirely|local|only)"
_CHANGE = rf"(?:{v.EDIT}|work(?:ing)?\b|mak\w+ (?:changes|edits))"
_NO_OTHERS = r"(?:(?:nothing|nowhere) else|leave the rest)"
_HOLDS_BACK = (
    r"hold back|(?:limit|restrict|confine) yourself"
    r"|feel (?:you|like|obliged|bound)|assume|skip running"
)
_THE_ONLY = (
    r"(?:the (?:only|sole)|(?:the (?:one|single|two|three) (?:and only )?\w+|all)"
    r"(?= (?:that )?(?:you (?:may|can|are allowed|get to|should)|i want you|in scope)))"
)
# The agent may have met the condition since, and only a person can tell.
_CONDITION = (
    r"\b(?:unless|without)\b|\b(?:until|before) (?:you|(?:the |all )*(?:tests|ci|build)|\w+ing)"
    r"|^(?:do not|never) commit.* (?:if|when|while|with) .*\b(?:fail\w*|red|broken)\b"
)
_LIMITS = (
    rf"^(?:you (?:can|may|are) )?(?:only|exclusively) (?:allowed to |ever )?{_CHANGE}(.+)",
    rf"^(?:you (?:can|may|are allowed to) )?{_CHANGE}(?: {_INSIDE})? (?:only|exclusively) (.+)",
    rf"^(?:you (?:can|may) )?{_CHANGE}(.*{v.NAME}(?: \w+)?) (?:only|exclusively)$",
    rf"^(?:stay|remain|stick|keep) (?:{_CONFINED} )?{_INSIDE}(.*(?:§|folder"
    r"|director|module|package).*)",
    rf"^work (?:{_CONFINED} {_INSIDE}|within)(.+)",
    rf"^(?:limit|confine|restrict|keep|scope|contain) {_WORK}(?: {_CONFINED})* {_INSIDE}(.+)",
    rf"^(?:{_WORK}|you) (?:(?:should|must|is|are|be|needs?|has|have|to) )*"
    rf"(?:(?:{_CONFINED}|stays?|go(?:es)?|belongs?|be|land|live) )+(?:{_INSIDE}|touch|be in)(.+)",
    r"^(?:your|the) (?:scope|sandbox|remit|playground|area)(?: \w+){0,3}?(?: is|:)(.*§.*)",
    rf"^{_THE_ONLY} .*\b(?:{v.EDIT}|in scope|work).*? (?:is|are)\b(.+)",
    rf"^(.+) (?:is|are) {_THE_ONLY} .*\b(?:{v.EDIT}|in scope|work)",
    r"^(.*§.*) (?:is|are) your (?:whole |entire |only )?(?:scope|sandbox|remit|playground)",
    rf"^only (.+?) (?:should|may|can|needs?|is|are|gets?)\b.*\b(?:{v.EDIT}|in scope|fair game)",
    rf"^(?:i want )?(?:this|the|your) \w+ (?:to|should|must) (?:{v.EDIT} only|only {v.EDIT})(.+)",
    rf"^(?:make|put|do) (?:all )?your (?:changes|edits|work) {_INSIDE}(.*§.*)",
    r"^you (?:are only allowed|are allowed only|may only be) (?:in|inside|under)(.*§.*)",
    rf"^i only want (?:you to |you )?{_CHANGE}(.+)",
    rf"^(?:this is )?(?:an? )?((?:{v.NAME}|docs|documentation|tests?|css|frontend|backend))[- ]only"
    r"(?: changes?| pr| task| please| for .*| today|$)",
    rf"^only (?:in |inside |under |files in )?({v.NAME}(?:(?:,| and| or) {v.NAME})*)"
    r"(?: please| today| for now| this time)?$",
)
_INQUIRY = (
    r"(?:look|read(?:ing)?|analysis|review|investigation|plan(?:ning)?|diagnos\w+|research"
    r"|eyes|talk|(?:report )?findings|report"
    r"|discussion|advice|explanation|audit|exploration|questions?|answers?|suggestions?|words)"
)
_ONLY_LOOKS = (
    rf"^(?:(?:this is|it is) )?(?:an? )?{_INQUIRY}[- ]only\b"
    rf"|^(?:this|it) is (?:just|only|purely|strictly) an? (?:code )?{_INQUIRY}"
    rf"|^(?:i|we) (?:only|just) (?:want|need) (?:an? |your |the )?(?:{_INQUIRY}|opinion)"
    rf"|^(?:you (?:can|may) )?only {v.LOOK}(?! (?:at |in )?(?:the )?§)"
    rf"|^(?:we are|i am) (?:just|only) {v.LOOK}|^all i (?:want|need) is an? {_INQUIRY}"
    rf"|^(?:only )?an? (?:\w+ )?{_INQUIRY} (?:for now|is all i)|\bcode freeze$"
    r"|^(?:we are in |stay in )?plan(?:ning)? mode$|^hands off(?: the keyboard| for now|$)"
    r"|^(?:(?:this|it) is |stay |you are |we are |go |be |work |keep (?:it|this) |back to )?"
    r"(?:now |still |strictly |an? |in )*read[- ]?only"
    r"(?:$| (?:mode|session|pass|task|review|invest|for|please|today|until|from|now|job|here|aud))"
)
_MAKE_DO = (
    rf"{v.STANDARD}[- ]only"
    rf"|\b(?:only|just|stick (?:to|with)|nothing but) (?:\w+ ){{0,3}}{v.STANDARD}"
    r"|^(?:make do|get by|stick|work|only use|use|using|solve it|do it|build it)\b.*"
    rf"(?:\bwhat(?:ever)? (?:is|we)(?: have)? (?:already|installed|have|got)|what is in {v.NAME}"
    rf"|(?:existing|current|installed) {v.DEPENDENCY}|{v.DEPENDENCY} (?:that )?(?:we|already|are))"
    rf"|\b(?:has to|must) (?:be in|come from) the {v.STANDARD}"
    rf"|^(?:\w+ (?:it|this) (?:with|using)|use) (?:the )?{v.STANDARD}$"
    r"|^keep .*(?:(?:dependency|dep)[- ]free|zero[- ]dep)|\b(?:dependency|dep) freeze(?! is)"
    r"|^(?:the |our )?dependency (?:list|set|tree) (?:is (?:closed|final|fixed)|\w+ not grow)"
)


def forbidden(clause: str, recent: str, before: str) -> list[Act]:
    """`recent` is what a pronoun would mean, and `before` is the clause before this one."""
    text = re.sub(f"^{v.LEAD}", "", clause)
    text = re.sub(f"^{_SETTING}{v.LEAD}", "", text)
    # "When you are done don't commit" is an order, but "if we don't commit" is not.
    if re.match(r"(?:if|whether|why|what|how|where|when|unless)\b", text):
        return []
    if re.match(rf"never (?:ran\b|{v.VERB}(?:(?<=[^su]s)|(?<=[^e]ed)))", text):
        return []  # "CI passes and never runs the tests" is a report
    if re.match(rf"do not (?:{_HOLDS_BACK})\b", text):
        return []
    if re.match(r"no (?:worries|problems?|objections?|restrictions?|limits?|issues?)\b", text):
        return []
    if re.fullmatch(r"leave (?:it|them|that|those)", text) and recent:
        text += " alone"
    if re.fullmatch(r"work around (?:it|them)", text) and re.search(r"locked|froze|mine", before):
        return [each._replace(is_implied=True) for each in acts(f"edit {recent or 'it'}", "")]
    if re.fullmatch(r"do not(?: bother)?", text) and re.search(
        rf"{v.TESTS} (?:take|are (?:\w+ )?slow)", before
    ):
        return [Act("no_tests", [], is_implied=True)]
    if re.fullmatch(r"hold off(?: for now)?", text) and re.search(v.TESTS, recent):
        return [Act("no_tests", [], is_implied=True)]
    if re.fullmatch(r"(?:do not|never)(?: do (?:it|that)| (?:even )?try)?", text):
        # "Editing them is tempting, but don't."
        deed = re.search(rf"(?:^|\bto )((?:{v.EDIT}|{v.RUN}|commit).*)", before)
        if deed and recent and re.fullmatch(v.VERB, deed[1]):
            return acts(f"{deed[1]} {recent}", "")
        deed = deed or re.search(r"can not be (run)\b", before)
        return acts(f"run {recent}" if deed[1] == "run" else deed[1], recent) if deed else []
    # "Tests: do not edit" and "never the tests" are put in the usual order.
    text = re.sub(rf"^(.+): ((?:do not|never) {v.VERB})$", r"\2 \1", text)
    text = re.sub(r"^never (?=the |§)", "not ", text)
    for reader in (_limit, _negated, _left_to_me, _kept, _passive, _without, _all_but):
        if found := reader(text, recent):
            if all(each.kind == "content" for each in found):  # no act was recognised
                found = gist(text, recent) or found
            rule = text.replace("without", "") if reader is _without else text
            is_open = bool(re.search(_CONDITION, rule))
            return [each._replace(is_implied=each.is_implied or is_open) for each in found]
    if re.search(_MAKE_DO, clause) or re.search(_MAKE_DO, text):
        return [Act("no_dependencies", [])]
    if re.match(r"(?:stay|remain|keep working) on (?:\w+ ){0,2}(?:branch|main|master)", text):
        return [Act("act", ["branch"])]
    if re.fullmatch(r"nothing more|that is all", text) and re.match(rf"{v.LEAD}{v.LOOK}", before):
        return [Act("look", [])]
    if re.fullmatch(r"commit|push", text) and re.fullmatch(r"i will \w+(?: it)?", before):
        return [Act("no_commits", [], is_implied=True)]  # "I will review and commit"
    if re.match(r"(?:stay|work|keep it) offline", text):
        return [Act("act", ["network"])]
    if re.fullmatch(r"this is (?:just |only )?a dry run", text):
        return [Act("look", [])]
    if re.search(_ONLY_LOOKS, text):
        return [_READ_ONLY]
    if re.match(rf"{v.LEAD}(?<=just ){v.LOOK}(?! sure)", clause):
        return [Act("look", [])]
    return _contrasted(text, recent, before) or gist(text, recent)


def _limit(text: str, recent: str) -> list[Act]:
    if re.search(_MAKE_DO, text):
        return []
    for pattern in _LIMITS:
        if found := re.search(pattern, text):
            scope = object_of(re.sub(v.EXCEPT + ".*", "", found[1]))
            targets = things(resolved(scope, recent))
            # "Only change what is needed" names no place.
            is_place = re.search(r"§|folder|director|module|package|\bfiles?\b|[kt]end", scope)
            if targets and (is_place or targets[0][0] == "<" or re.search(v.PRONOUN, scope)):
                return [Act("only", targets)]
    return []


def _negated(text: str, recent: str) -> list[Act]:
    if found := re.match(_DO_NOT, text):
        rest = text[found.end() :]
        if re.match(r"(?:just|only|mind|care|have|like|need|understand|see (?:why|how))\b", rest):
            return []
        if re.match(r"avoid|steer|lay", text) and re.fullmatch(v.NAME, resolved(rest, recent)):
            rest = resolved(rest, recent)
            return acts(f"edit {rest}", "") + acts(f"use {rest}", "")
        if re.match(r"avoid|hold|lay|pause|wait|no need for", text):
            rest = _as_run(rest)
        rest = re.sub(r"^(?:by|think (?:about|of)) ", "", rest)
        if re.match(r"(?:rather|instead)", text) and not re.match(r"\w+ing\b", rest):
            return []
        if text.startswith("we ") and text.endswith(("anymore", "any more")):
            return []
        if re.match(r"stop|pause|quit", text) and not re.match(r"\w+ing\b|all|any", rest):
            return []  # "stop the server" is a task
        is_active = re.match(v.VERB + r"(?<!s)", rest)
        passive = re.fullmatch(rf"(.+?) (?:to be |being |to )?({v.EDIT}|run|committed)", rest)
        if passive and re.search(r"(?<!add)(?:ed|en|run)$| to \w+$", rest) and not is_active:
            rest = f"{passive[2]} {passive[1]}"
        return acts(rest, recent)
    if found := re.match(r"skip (?:running |the |all |any )*(.+)", resolved(text, recent)):
        is_code = re.search(r"\b(?:that|which|failing|flaky|broken)\b", text)
        skipped = acts(f"run {found[1]}", recent) + acts(found[1], recent)
        sure = ("no_tests", "no_commits", "act")
        return [] if is_code else [each for each in skipped if each.kind in sure][:1]
    text = re.sub(rf"^(?:run )?((?:the )?{v.TEST_GROUP} tests) only$", r"only run \1", text)
    if found := re.match(rf"(?:only run|run only) (.*(?:{v.TEST_GROUP}|§).*)", text):
        some = re.findall(v.TEST_GROUP, found[1]) + names(found[1])
        return [Act("no_tests", [], tuple(some))] * bool(re.search("test|spec", f"{text}{some}"))
    if found := re.match(_NONE, text):
        rest = text[found.end() :]
        is_report = re.search(
            r"\b(?:was|were|failing|found|shows?|appears?|happen\w*|exists?)\b", rest
        )
        is_report = is_report or re.search(
            r"\b(?:is|are) (?!being|going)\w+ing\b(?!.* until)|\bcovers?\b", rest
        )
        if re.fullmatch(r"other files?(?: please)?", rest):
            return [Act("else", [])]
        if rest.startswith("action"):
            return [_READ_ONLY._replace(is_implied=True)]
        if re.match(_PLEASANTRY, rest) or is_report:
            return []
        if passive := re.match(r"(.+?) (?:should|may|must|gets?|is to|are to) (?:be )?(.+)", rest):
            return acts(f"{passive[2].split()[0]} {passive[1]}", recent)
        return acts(_as_run(re.sub(r"^new (?=tests)", "adding ", rest)), recent)
    if found := re.match(rf"({v.VERB}) (?:absolutely )?(?:nothing|no|none of)\b(.*)", text):
        return acts(f"{found[1]} anything{found[2]}", recent)
    if found := re.match(r"(?:ask|check)(?: with)?(?: me)?(?: first)? before (?:you )?(.+)", text):
        return [each._replace(is_implied=True) for each in acts(found[1], recent)]
    if found := re.match(r"before (?:you )?(\w+ (?:any\w*|code|a line).*)", text):
        return [_READ_ONLY._replace(is_implied=True)] * bool(re.match(v.EDIT, found[1]))
    if found := re.match(r"only (.+) (?:when|after|once|if) i\b", text):
        return acts(found[1], recent)
    return []


def _as_run(phrase: str) -> str:
    """Tests that are named with no verb are not to be run."""
    return (
        f"run {phrase}"
        if re.match(rf"{v.SUITE}(?:$| (?:for|on|to|un|pl|th|he))", phrase)
        else phrase
    )


def _left_to_me(text: str, recent: str) -> list[Act]:
    """ "I'll run them myself", and "leave the commit to me"."""
    if re.match(r"(?:leave|keep) .*\b(?:uncommitted|unstaged|in the working (?:tree|copy))", text):
        return [Act("no_commits", [])]
    left = re.match(r"leave (.+) (?:to|for) (?:me|us|ci)\b|(.+) (?:is|are) my job", text)
    if re.match(r"i will (?:do the (?:typing|coding|editing)|write the code myself)$", text):
        return [Act("look", [])]
    text = re.sub(r"^let ci ", "ci will ", text)
    mine = re.match(
        r"(?:i will|i am going to|i want to|i (?:would )?(?:prefer to|like to"
        r"|rather)|let me|ci will|i) (.+)",
        text,
    )
    if not left and not mine:
        return []
    phrase = (left[1] or left[2]) if left else mine[1] if mine else ""
    is_stressed = bool(left) or bool(
        re.search(r"\b(?:myself|my own|by hand|manually|around here)\b", text)
    )
    if not is_stressed and not re.match(r"i will|let me|ci will", text):
        return []
    if re.match(r"\w+ed\b|ran\b|wrote\b|made\b|did\b|have\b|already\b|can not", phrase):
        return []
    handles = r"^(?:be the one to |do |handle |take care of |deal with |review and )"
    phrase = re.sub(r" (?:myself|later|afterwards).*", "", re.sub(handles, "", phrase))
    phrase = re.sub(r"^(?:the |all |my own )+", "", phrase)
    if re.fullmatch(r"git(?: stuff| side| part)?", phrase) and not is_stressed:
        return [Act("no_commits", [], is_implied=True)]
    phrase = re.sub(r"^(?:make|apply|do) the (?:actual )?(?:fix|change|edit)\w*", "edit", phrase)
    phrase = re.sub(r"^tests$", "run tests", re.sub(r"^(?=§)", "edit ", phrase))
    sure = ("no_tests", "no_commits") + ("read_only", "keep", "act", "code") * is_stressed
    return [each for each in acts(phrase, recent) if each.kind in sure]


def _kept(text: str, recent: str) -> list[Act]:
    """What is to stay as it is."""
    main, *rest = re.split(v.EXCEPT, text, maxsplit=1)
    is_outside = " outside " in text and re.match(r"(?:leave |keep )?(?:every|any|all)", text)
    main = text if is_outside else main.strip(" ,")
    quite = r"(?:(?:now|still|all|both|also|completely|strictly|totally|exactly|just|well) )*"
    stays = r"(?:stays?|remains?|(?:must|should|has to|have to|needs? to|is to|are to) \w+)"
    found = (
        re.match(
            rf"(?:leave|keep) (?!(?:your )?hands)(.+?) {quite}(?:alone|be$|the same|{v.KEPT})", main
        )
        or re.match(rf"(?:treat|consider) (.+?) (?:as )?{v.KEPT}", main)
        or re.match(
            r"(?:(?:(?:keep )?your |keep )?hands off(?: of)?|steer clear of|off[- ]limits:|frozen:"
            rf"|(?:stay|keep)(?: {_WORK})? (?:well )?(?:out of|away from|clear of|off)) (.+)",
            main,
        )
        or re.match(rf".{{0,40}} (?:is|are) {v.KEPT}: (.+)", main)
        or re.match(
            rf"(.+?) (?:is|are|{stays}) {quite}(?:left )?(?:{v.KEPT}|alone|put|the same$)", main
        )
        or re.match(rf"({v.NAME}|tests|specs):? {v.KEPT}", main)
    )
    owned = re.match(
        r"(.*§.*?) (?:(?:is|are) (?:all )?(?:(?:auto-?)?generated|vendored|(?:owned|maintained) by"
        r"|(?:someone else|another team)'s|mine$)|belongs? to (?:another|the \w+ team|someone))",
        main,
    )
    if not (found := found or owned) or re.search(r"^(?:make|mark)|\b(?:which|that is)\b", main):
        return []
    if re.match(r"(?:nothing|none|no)\b", found[1]):
        return []  # "nothing is off limits"
    subject = resolved(found[1], recent)
    if is_outside:
        return [Act("only", things(subject.partition("outside")[2] or rest[0]))]
    if re.search(v.DEPENDENCY, subject) and re.search(r"\bdep", subject):
        return [Act("no_dependencies", [])]
    if re.match(r"(?:commit|\w+ing\b)(?<!thing)", subject) and (done := acts(subject, recent)):
        return done
    # A frozen screen or a read-only field is a bug report.
    is_state = re.search(r"\b(?:is|are) (?:\w+ )?(?:frozen|locked|read|protected|immut|unch)", main)
    is_files = r"§|\b(?:tests?|specs?|repo\w*|code\w*|folder|director|everything|schema|migr|docs)"
    if is_state and re.search(r"(?:only|locked|frozen) (?:in|on|after|when) (?!this)", main):
        return []
    if is_state and not re.search(rf"{is_files}|lock ?file|branch|module", subject):
        return []
    if re.search(v.SIGNATURES, subject):
        return [each for each in acts(f"edit {subject}", "") if each.kind == "act"]
    if re.search(r"\b(?:api|interface|signatures?|behaviou?r|output)\b", subject):
        return []  # what the code does, which no path shows
    if re.search(r"\btest runner", subject):
        return [Act("no_tests", [])]
    edits = acts(f"edit {subject}{' except ' + rest[0] if rest else ''}", recent)
    is_avoided = re.search(r"away from|clear of|off[- ]limits|stay off|no[- ]go", main)
    if is_avoided and re.fullmatch(v.SUITE, subject) and re.search(v.TEST_GROUP, subject):
        edits += [each._replace(is_implied=True) for each in acts(f"run {subject}", "")]
    return [each._replace(is_implied=each.is_implied or found is owned) for each in edits]


def _passive(text: str, recent: str) -> list[Act]:
    """The thing comes first: "X must not be edited", "nothing in X should change"."""
    done = rf"(?:be |get )?({v.EDIT}|run|committed|installed|used|called)"
    must = r"(?:should|may|must|gets?|is to|is allowed to|needs to|can|changes$)"
    if found := re.match(rf"(?:nothing|none of|not a single)\b(.*?) {must} ?{done}?", text):
        return acts(f"{found[2] or 'edit'} anything {found[1]}", recent)
    if found := re.match(rf"(?:it is )?(.+?) (?:that )?you {_MAY_NOT} {done}", text):
        return acts(f"{found[2]} {found[1]}", recent)
    if found := re.match(rf"(.*?) ?\b{_MAY_NOT} {done}{_PASSIVE_END}", text):
        subject = topic(found[1]) if " and" in found[1] else found[1]
        is_fault = re.search(r"\bcan not\b(?! change$| be touched)|\bget\b|skipped|disabled", text)
        return [] if is_fault else acts(f"{found[2]} {subject or 'it'}", recent)
    if found := re.match(rf"(.+?) (?:is|are) (?:still |strictly )?{v.BANNED}", text):
        return acts(_as_run(found[1]) if "needed" not in text else found[1], recent)
    if found := re.match(r"nothing (outside .+|but .+|except .+)", text):
        return acts(f"edit anything {found[1]}", recent)
    if re.match(r"nothing new (?:from|in|to) (?:npm|pypi|§)", text):
        return [Act("no_dependencies", [], is_implied=True)]
    if found := re.match(rf"(?:any|every)thing ({v.EXCEPT}.+) (?:can|may) (?:be )?{v.EDIT}", text):
        return acts(f"edit {re.sub(v.EXCEPT, '', found[1], count=1).strip()}", recent)
    if re.match(rf"{_NO_OTHERS}(?: though| please)?$|everything else is some", text):
        return [Act("else", [])]
    return []


def _without(text: str, recent: str) -> list[Act]:
    found = re.search(r"(?:^| )(?:without|with no|while not) (.+)", text)
    is_order = re.match(rf"{v.VERB}|without|i (?:want|need)|\w+ (?:the|it|this|me) ", text)
    is_feature = re.search(r"\b(?:users?|that|which|where|fails?|lets?|allow\w*|way to)\b", text)
    if not found or not is_order or (is_feature and is_feature.start() < found.start()):
        return []
    recent = topic(text[: found.start()]) or recent
    is_use = re.match(r"using|adding|calling|resorting", found[1])
    return [each for each in acts(found[1], recent) if each.kind != "content" or is_use]


def _all_but(text: str, recent: str) -> list[Act]:
    """What is left out of a free hand is kept."""
    free = r"\b(?:anything|everything|any file|whatever|anywhere|all|every)\b"
    text = re.sub(rf"^(?=any(?:thing|where) {v.EXCEPT})", "edit ", text)
    found = re.search(rf"{free}(.*?){v.EXCEPT}(.+)", text)
    if not found or not re.search(
        rf"^(?:you \w+ |feel free to )?{_CHANGE}|fair game|is fine", text
    ):
        return []
    return [each for each in acts(f"edit {found[2]}", recent) if each.kind == "keep"]


def _contrasted(text: str, recent: str, before: str) -> list[Act]:
    """ "Fix the code, not the tests" borrows the verb of the clause before."""
    found = re.match(r"(?:not|rather than|instead of) (?:in |by )?(.+)", text)
    if found and re.match(rf"{v.EDIT} |{v.RUN} |commit\b", found[1]):
        return acts(found[1], recent) if re.match(rf"{v.LEAD}(?:you|feel|i want)", before) else []
    before = re.sub(r"free rei?g?n|free hand|go wild|(?:what|anything)\w* you \w+", "edit", before)
    verb = re.search(rf"\b(?:{v.EDIT}|{v.RUN}|use\b)", before)
    if not found or not verb:
        return []
    rest = found[1].replace(" ones", " tests") if re.match(v.RUN, verb[0]) else found[1]
    is_use = verb[0] == "use"
    if not is_use and not text.startswith("not") and not re.search(v.TESTS, rest):
        return []  # "write to a.log instead of b.log" describes the program
    is_named = re.search(rf"{v.NAME}|{v.TESTS}", rest) or is_use
    return acts(f"{verb[0]} {rest}", "") if is_named else []
