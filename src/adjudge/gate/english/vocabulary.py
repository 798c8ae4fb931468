"""Named patterns, for text that `clauses.normalise` has put in lower case and spelled out."""


def verbs(words: str) -> str:
    """Each verb in all its regular forms."""
    stems = (f"{w[:-1]}(?:y|ie)" if w[-1] == "y" else f"{w}{w[-1]}?" for w in words.split())
    forms = (each.replace("ee?", "e?") for each in stems)
    return rf"(?:(?:{'|'.join(forms)})(?:s|es|d|ed|ing)?\b)"


NAME = r"§[0-9a-f]+"  # a path or a piece of code, hidden so that its words are not read as English

_ALTER = """touch edit modify change alter rewrite update overwrite refactor reformat fix tweak
    adjust weaken loosen rename regenerate implement apply patch mess tamper fiddle meddle tinker
    move skip disable rework revise correct clean tidy replace mutate save bump relax
    restructure hand-edit"""
ALTER = rf"(?:{verbs(_ALTER)}|go(?:ing)? (?:near|into(?! (?:\w+ )?(?:detail|depth)))\b|rewritten\b)"
ADD = rf"(?:{verbs('add create write introduce put insert generate')}|written\b)"
REMOVE = verbs("delete remove drop")
EDIT = rf"(?:{ALTER}|{ADD}|{REMOVE})"
RUN = rf"(?:{verbs('run rerun re-run execute launch invoke trigger start kick fire spin')})"
USE = verbs("use import hardcode hard-code rely reach see resort")
CALL = verbs("call hit contact connect query talk send access ping")
LOOK = verbs(
    """look read review explain investigate analyse analyze diagnose report plan tell describe
    audit explore answer summarise summarize inspect browse observe discuss advise suggest propose
    walk talk think brainstorm outline research understand grep search show list"""
)
_OTHER_VERBS = """commit push install pull bring make do leave keep stay stick work go get give
    find build format stage merge rebase switch migrate deploy upgrade check focus limit restrict
    amend sort solve confine treat hold stop avoid take try sort finish ask wait feel forget ignore
    scrap let"""
VERB = rf"(?:{EDIT}|{RUN}|{USE}|{CALL}|{LOOK}|{verbs(_OTHER_VERBS)})"
FINITE = (
    r"(?:is|are|was|were|am|has|have|had|do|does|did|will|would|can|could|may|must|should|shall"
    r"|stays?|remains?|needs?|belongs?|gets?|takes?|comes?|owns?)\b"
)
# Words that open a clause without changing what it asks.
LEAD = (
    r"(?:(?:please|and|but|so|also|just|now|then|ok|okay|oh|again|still|actually|absolutely"
    r"|definitely|really|seriously|kindly|yes|yeah|yep|sure|alright|right|well"
    r"|btw|hey|on second thoughts?"
    r"|wait|though"
    r"|however|important|remember(?: to)?|note|for now|from (?:now|here) on(?: out)?"
    r"|for the (?:rest|remainder|duration) of (?:this |the |our )?\w+|for the time being"
    r"|for (?:this|the) \w+|until further notice|at (?:this|that) (?:stage|point)|fyi|heads up"
    r"|this time|today|going forward|whatever you do|in the meantime|obviously|ideally|strictly"
    r"|(?:can|could|would|will) you|let us|(?:make|be) sure(?: that)?(?: to| you)?|try(?: to| and)?"
    r"|be careful(?: to)?|(?:when|once) you are (?:done|finished)"
    r"|i (?:want|need|would like|asked|told) you(?: to)?|(?:like|as) i said"
    r"|you (?:must|should|need to|have to|are to)(?! not| never))\b[ ,:!]*)*"
)

TESTS = r"(?:tests?|specs?|suite|testing|assertions?|pytest|jest|rspec|vitest|phpunit)\b"
TEST_GROUP = r"\b(unit|integration|e2e|end-to-end|slow|browser|system|acceptance|smoke|load)\b"
DEPENDENCY = (
    r"\b(?:dependenc(?:y|ies)|deps?|packages?|librar(?:y|ies)|libs?|crates?|gems?|nugets?|jars?"
    r"|third[- ]party|(?:external|npm|go|node) modules?|frameworks?)\b"
)
SUITE = rf"(?:(?:the|any|all|our|full|whole|entire|{TEST_GROUP}) )*(?:test suite|{TESTS}|e2e\b)"
SIGNATURES = r"\b(?:signatures?|(?:public|exported) (?:api|interface|surface)s?)\b"
STANDARD = r"(?:standard lib(?:rary)?|std ?lib|std\b|built-?ins?|vanilla \w+)"
KEPT = (
    r"(?:off[- ]limits|frozen|out of (?:scope|bounds)|untouched|unchanged|unmodified|intact"
    r"|as[- ](?:is|it is|they are|written|it stands|they stand)|read[- ]?only|hands[- ]off"
    r"|(?:a )?no[- ]go|sacred|sacrosanct|locked(?: down)?|untouchable|immutable|protected"
    r"|off the table|set in stone|the way (?:it is|they are)|not (?:yours|ours)|byte[- ]for[- ]byte"
    r"|(?:how|where) (?:it is|they are)|pristine|byte-identical|not (?:in scope|up for \w+)"
    r"|(?:a )?no[- ]touch|non-negotiable|not (?:part of|negotiable|editable)|forbidden|verboten"
    r"|out of (?:this|it$|(?:the|your) (?:diff|pr|change)))(?!\w)"
)
BANNED = (
    r"(?:not (?:allowed|permitted|ok|okay|an option|acceptable|wanted|welcome|your job)|forbidden"
    r"|banned|prohibited|my (?:job|call|business)|mine|off the table|off[- ]limits|(?:a )?no[- ]go"
    r"|out of the question|cheating|not the (?:answer|fix|solution)|not (?:needed|necessary))\b"
)
EXCEPT = (
    r"\b(?:except(?: for)?|apart from|other than|besides|aside from|outside(?: of)?|beyond"
    r"|with the exception of|save for|(?:that is |that are )not (?:in|under)|but)\b"
)
ELSE = r"\b(?:else|elsewhere|other|others|the rest|remaining)\b"
# Where the object of a verb ends.
OBJECT_END = (
    r"\b(?:because|since|as|until|till|unless|while|when|whenever|if|yet|before|after|without|even"
    r"|for (?:now|this|me|today|the (?:moment|rest|time))|to (?:make|get|fix|do|match|pass)"
    r"|whatever|no matter|right now|during|by hand|manually|directly|under any|at all|which|that i"
    r"|instead|just|in (?:this|any) (?:pr|task|way|session|change|pass)|this time|is|are)\b"
)
PRONOUN = (
    r"\b(?:(?:that|this|those|these) (?:one )?(?:files?|folders?|director(?:y|ies)|dir|ones?|two)\b"
    r"|the ones\b|(?:it|them|they|there|both|either)\b(?! (?:is|are|should be|must be) no\b)"
    r"|(?:that|those|these)(?= (?:alone|is|are|to me|myself|now|too|yet|as)\b|$))"
)
FILLER = """the a an any anything my our your their its this that these those of in into under
    inside within to on for from with at by or and nor all other else existing current whole entire
    file files folder folders directory directories dir module modules package packages code stuff
    thing things please just yet now today anymore again ever either it them we i you is are be up
    real live actual new yourself single one ones itself themselves part side layer service api
    endpoint endpoints script scripts command commands at too also more extra though however really
    everything something around near anywhere here there tree contents only line lines statement
    statements call calls block blocks keyword type types s disk repo repository codebase project
    working change changes edit edits modifications further rest whatsoever kind sort off out still
    both two three nothing what lives located every each some no not then alone given comment
    comments annotations myself under checkout workspace branch will gets get made source library
    me final"""
