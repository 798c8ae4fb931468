"""The server's log: a JSON object a line, which never holds a state."""

import json
import logging
import traceback
from datetime import UTC, datetime
from typing import Any

from adjudge.errors import AdjudgeError, ConfigError, Unavailable


class JsonLines(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        entry: dict[str, Any] = {
            "ts": datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds"),
            "level": record.levelname.lower(),
            "message": record.getMessage(),
            **getattr(record, "fields", {}),
        }
        if record.exc_info and (error := record.exc_info[1]):
            entry["error"] = type(error).__name__
            # Any other error's text may quote the case that caused it.
            if isinstance(error, Unavailable | ConfigError):
                entry["cause"] = error.for_log or str(error)
            elif not isinstance(error, AdjudgeError):
                frames = traceback.extract_tb(error.__traceback__)
                entry["at"] = [f"{each.filename}:{each.lineno}" for each in frames]
        return json.dumps(entry)


def set_up(*, requests: bool) -> None:
    handler = logging.StreamHandler()
    handler.setFormatter(JsonLines())
    logging.getLogger().handlers = [handler]
    logging.getLogger("adjudge").handlers = []
    logging.getLogger("adjudge.requests").setLevel(logging.INFO if requests else logging.WARNING)
    logging.getLogger("python_multipart").setLevel(logging.CRITICAL)  # it quotes the body
