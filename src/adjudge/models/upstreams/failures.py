"""Why an upstream gave no answer."""

from adjudge.errors import (
    AdjudgeError,
    InvalidInput,
    ModelError,
    Overloaded,
    TooLarge,
    TooManyTokens,
)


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
        if isinstance(self, Refused):
            return (TooLarge if self.status == 413 else InvalidInput)(message)
        return ModelError(message)


class Passing(Failure):
    """A dropped connection, an overload or a malformed reply."""

    retry = True


class Refused(Failure):
    """It is this case that the upstream will not answer. A caller cannot shut others out so."""

    counts = False


class NotSent(Failure):
    counts = False
