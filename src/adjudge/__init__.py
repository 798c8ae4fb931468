"""Adjudge: typed questions in, probabilities and recorded verdicts out.

Names load on first use, so that the command line starts quickly.
"""

TYPE_CHECKING = False  # importing `typing` would double the cost of importing this package
if TYPE_CHECKING:
    from adjudge.errors import *  # noqa: F403
    from adjudge.evaluation import Lab as Lab
    from adjudge.questions import *  # noqa: F403
    from adjudge.records import *  # noqa: F403
    from adjudge.reports import *  # noqa: F403
    from adjudge.service import *  # noqa: F403

__version__ = "0.1.0"

_EXPORTS = {
    "errors": """AdjudgeError BadPacket BudgetUnreachable ConfigError Forbidden InvalidInput
        LedgerError ModelError NoCredit NotFound Overloaded StaleTicket Stopped TooLarge
        TooManyTokens Unauthorized Unavailable UnknownModel""",
    "evaluation": "Lab",
    "questions": "Answer Choice ChoiceAnswer Noul NoulAnswer Question Score ScoreAnswer",
    "records": "Answers Case Event LabelledCase Receipt Verdict",
    "reports": "Certificate DecisionStatus Draw ImportReport RecurringQuestion",
    "service": "Adjudge AsyncAdjudge",
}
_HOMES = {name: module for module, names in _EXPORTS.items() for name in names.split()}

if not TYPE_CHECKING:
    __all__ = sorted(_HOMES)

    def __getattr__(name: str) -> object:
        from importlib import import_module

        if name not in _HOMES:
            raise AttributeError(f"module 'adjudge' has no attribute {name!r}")
        return getattr(import_module(f"adjudge.{_HOMES[name]}"), name)
