"""Every error that Adjudge raises on purpose.

AdjudgeError
├── InvalidInput        the caller's request or file; sending it again will not help
│   ├── TooManyTokens
│   ├── TooLarge
│   ├── UnsupportedMedia
│   ├── BadEncoding
│   ├── UnknownModel
│   └── NotFound
├── ConfigError         adjudge.yaml or a decision file
│   └── MissingExtra    also an ImportError
├── Stopped             a steering control refuses to go on
│   ├── BudgetUnreachable
│   ├── StaleTicket
│   └── BadPacket
├── Unauthorized
├── Forbidden
├── NoCredit            with an upstream
├── Overloaded          try again after `retry_after` seconds
└── Unavailable
    ├── ModelError      a model could not be fetched, loaded or run
    └── LedgerError     nothing was recorded, so nothing was returned
"""

import math
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any, ClassVar


class AdjudgeError(Exception):
    status: ClassVar[int] = 500
    error_type: ClassVar[str] = "api_error"
    for_log: str | None = None  # where the message may quote a state


class InvalidInput(AdjudgeError, ValueError):
    status = 422
    error_type = "invalid_request_error"

    def __init__(self, message: str, problems: Sequence[dict[str, Any]] = ()):
        super().__init__(message)
        self.problems = list(problems)  # each has `loc`, `msg` and `type`


class TooManyTokens(InvalidInput):
    status = 400
    error_type = "max_tokens_exceeded"


class TooLarge(InvalidInput):
    status = 413
    error_type = "request_too_large"


class UnsupportedMedia(InvalidInput):
    status = 415
    error_type = "unsupported_media_type"


class BadEncoding(InvalidInput):
    status = 400
    error_type = "content_encoding_error"


class UnknownModel(InvalidInput):
    status = 400
    error_type = "api_usage_error"


class NotFound(InvalidInput):
    status = 404
    error_type = "not_found_error"


class ConfigError(AdjudgeError):
    status = 409
    error_type = "configuration_error"


class MissingExtra(ConfigError, ImportError):
    def __init__(self, extra: str, cause: object):
        super().__init__(
            f"This needs the {extra} extra ({cause}). Install it from your copy of Adjudge: "
            f"pip install '/path/to/adjudge[{extra}]'"
        )


@contextmanager
def needs(extra: str) -> Iterator[None]:
    """Wraps the imports that an extra provides."""
    try:
        yield
    except ImportError as error:
        raise MissingExtra(extra, error) from error


class Stopped(AdjudgeError):
    status = 409
    error_type = "stopped_error"


class BudgetUnreachable(Stopped):
    def __init__(self, budget: int, least: int):
        super().__init__(
            f"Budget unreachable: with every old tool call and result taken out, {least:,} tokens "
            f"remain, and the budget is {budget:,}. Nothing was changed."
        )
        self.least = least


class StaleTicket(Stopped):
    pass


class BadPacket(Stopped):
    pass


class Unauthorized(AdjudgeError):
    status = 401
    error_type = "authentication_error"


class Forbidden(AdjudgeError):
    status = 403
    error_type = "permission_error"


class NoCredit(AdjudgeError):
    status = 402
    error_type = "billing_error"


class Overloaded(AdjudgeError):
    status = 429
    error_type = "rate_limit_error"

    def __init__(self, message: str, retry_after: float = 1):
        super().__init__(message)
        self.retry_after = max(1, math.ceil(retry_after))


class Unavailable(AdjudgeError):
    status = 503
    error_type = "unavailable_error"


class ModelError(Unavailable):
    error_type = "model_error"


class LedgerError(Unavailable):
    error_type = "ledger_error"


class Misplaced(ValueError):
    """Raised inside a validator, to point at the part of its record that is wrong."""

    def __init__(self, message: str, *location: str | int):
        super().__init__(message)
        self.location = location


def error_of_type(error_type: str) -> type[AdjudgeError]:
    """The class behind an `error_type` on the wire."""
    kinds = [AdjudgeError]
    for kind in kinds:
        kinds += kind.__subclasses__()
    return next((kind for kind in kinds if kind.error_type == error_type), AdjudgeError)
