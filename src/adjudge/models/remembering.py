"""Asks an upstream about each case once, however many trials run over it."""

from collections.abc import Sequence

from adjudge.content import digest
from adjudge.errors import InvalidInput, ModelError
from adjudge.models.base import Model, Query, Reply


class Remembering:
    def __init__(self, name: str, model: Model):
        self._name, self._model = name, model
        self._replies: dict[str, Reply | InvalidInput] = {}
        self.versions: set[str] = set()  # as it reported them

    def version(self) -> str:
        return self._model.version()

    def answer(self, queries: Sequence[Query]) -> list[Reply | InvalidInput]:
        """Raises if the upstream is mostly down: that trial would say nothing about the ladder."""
        keys = [
            digest([q.state, [each.fingerprint for each in q.questions.values()]]) for q in queries
        ]
        new = {key: q for key, q in zip(keys, queries, strict=True) if key not in self._replies}
        self._replies.update(zip(new, self._model.answer(list(new.values())), strict=True))
        replies = [each for key in new if isinstance(each := self._replies[key], Reply)]
        self.versions |= {each.version for each in replies if each.answers}
        down = [each for each in replies if each.cause and not isinstance(each.cause, InvalidInput)]
        if len(down) > len(replies) / 2:
            raise ModelError(f"Cannot test the ladder now. {self._name}: {down[0].error}.")
        return [self._replies[key] for key in keys]
