"""Why an upstream gave no answer."""

from adjudge.errors import (
    AdjudgeError,
    ConfigError,
    InvalidInput,
    ModelError,
    NoCredit,
    Overloaded,
    TooLarge,
    TooManyTokens,
    UnknownModel,
)

_FOR_CALLER: dict[int, type[AdjudgeError]] = {
    **dict.fromkeys((401, 403), ConfigError),
    402: NoCredit,
    404: UnknownModel,
    413: TooLarge,
}


class Failure(Exception):
    """Its text goes into the ledger, so it never quotes the upstream, which may echo the state.

    `said` does, for whoever sent that state.
    """

    retry = False
    counts = True  # towards giving the upstream a rest

    def __init__(self, cause: str, said: str = "", *, status: int = 0, wait: float = 0.0):
        super().__init__(cause)
        self.said, self.status, self.wait = said, status, wait

    def for_caller(self, model: str) -> AdjudgeError:
        message = f"{model}: {self}" + (f" ({self.said})" if self.said else "")
        if self.status == 429:
            return Overloaded(message, self.wait)
        if "max_tokens_exceeded" in self.said:
            return TooManyTokens(message)
        # SDKs retry every 5xx, so what a retry cannot mend gets a 4xx.
        error = _FOR_CALLER.get(
            self.status, InvalidInput if isinstance(self, Refused) else ModelError
        )(message)
        error.for_log = f"{model}: {self}"
        return error


class Passing(Failure):
    """A dropped connection, an overload or a malformed reply."""

    retry = True


class Lost(Passing):
    """The call arrived, and its reply did not, or not whole."""


class Refused(Failure):
    """It is this case that the upstream will not answer. A caller cannot shut others out so."""

    counts = False


class NotSent(Failure):
    counts = False
