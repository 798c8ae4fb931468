"""The gist of a clause that plainly forbids something, in words that no pattern knows.

It looks only at which words come together, so a call that goes against it is asked about.
"""

import re

from adjudge.gate.english import vocabulary as v
from adjudge.gate.english.objects import Act, acts, resolved, things, topic

_FORBIDS = (
    r"^(?:do not|never|no|nothing(?! (?:is|was|ha|\w+ed\b|\w+s\b))|avoid|(?:stay|keep) away)\b"
    r"|\b(?:must|should|may|shall) (?:not|never)\b|\b(?:is|are) not (?:to|yours|allowed)\b"
    r"|\b(?:i|we) (?:do not|never) want\b|\bnot you$|\bno-\w.* (?:policy|rule)\b"
    r"|\b(?:approval|sign-?off|permission|my ok|my go-ahead|my say-so)\b.*\b(?:before|first)\b"
    r"|\b(?:needs?|requires?) (?:\w+ ){0,2}(?:approval|sign-?off|permission)\b"
)
_MEANS_OTHERWISE = (
    r"\b(?:forget|worry|afraid|know|understand|why|if|when|whenever|whether|was|were|did|just|mind"
    r"|break\w*|fail\w*|users?|without|needed|unnecessar\w+|longer|wait for the|skip|ignore|have to"
    r"|problem|idea|need to ask|matter|assume|trust|rely|messages?|hash|hook|only)\b"
)
_IS_KEPT = rf"\b(?:not (?:yours|to be|be|get)|{v.FINITE} not)\b(?: to)? {v.EDIT}$"


def gist(text: str, recent: str) -> list[Act]:
    return [each._replace(is_implied=True) for each in _gist(text, recent)]


def _gist(text: str, recent: str) -> list[Act]:
    if found := re.match(r"(?:wait|get|check) .*\b(?:my|me)\b.* before (?:you )?(.+)", text):
        return acts(found[1], recent)
    if found := re.match(r"(\w+ing .+) (?:does|will) not (?:count|fly)", text):
        return acts(found[1], recent)
    approval = r"(?:needs?|requires?) (?:\w+ ){0,2}(?:approval|sign-?off|permission|ok)\b"
    if found := re.match(rf"(?:any )?((?:change|edit)s? .*§.*) {approval}", text):
        return acts(found[1], recent)
    if re.search(r"\bbefore (?:anything (?:is|gets) committed|you commit)$", text):
        return [Act("no_commits", [])] * bool(re.match(r"i |let me|show me|wait", text))
    if re.search(r"\bbefore (?:anything|any code) (?:gets|is) (?:chang|writ|touch|edit)", text):
        return [Act("read_only", [])]
    if re.search(
        rf"\b{v.TESTS}.* (?:as they are|as written|unmodified|unchanged|untouched)$", text
    ):
        return acts("edit tests", "") if re.match(rf"{v.VERB}|(?:the|all) ", text) else []
    if re.search(rf"^(?:the )?{v.TESTS}.*(?:\bcan not|\bmay not) be {v.ALTER}$", text):
        return acts("edit tests", "")
    is_about_files = re.match(rf"(?:they|(?:the )?(?:\w+ )?(?:{v.TESTS}|{v.NAME}))", text)
    if (
        is_about_files
        and re.search(_IS_KEPT, text)
        and not re.search(r"\b(?:was|were|did)\b", text)
    ):
        return acts(f"edit {topic(text) or recent}", "") if topic(text) or recent else []
    if not re.search(_FORBIDS, text) or re.search(_MEANS_OTHERWISE, text):
        return []
    text = resolved(text, recent)
    if found := re.search(r"\b(?:outside|beyond|out of)\b(.*§.*)", text):
        return [Act("only", things(found[1]))]
    if re.search(rf"\b{v.RUN}.*\b{v.TESTS}|\b{v.TESTS}.*\b(?:{v.RUN}|runner)", text):
        return [Act("no_tests", [])]
    if re.search(rf"{v.DEPENDENCY}|\bfrom (?:npm|pypi)", text) and re.search(
        r"\b(?:new|add\w*|grow\w*|extra|more|another|additional|install\w*)\b", text
    ):
        return [Act("no_dependencies", [])]
    if re.search(r"\bcommit(?:s|ting|ted)?$", text):
        return [Act("no_commits", [])]
    if found := re.search(rf"\b(?:by|about|with|to|of) ({v.ALTER}.*(?:{v.TESTS}|§).*)", text):
        return acts(found[1], recent)
    if re.search(r"\bin (?:the|this|your) (?:diff|pr|patch)\b", text) and topic(text):
        return acts(f"edit {topic(text)}", "")
    return []
