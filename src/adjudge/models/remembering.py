"""Asks an upstream about each case once, however many trials run over it."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, Protocol

from pydantic import TypeAdapter

from adjudge.errors import InvalidInput, ModelError
from adjudge.models.base import Model, Query, Reply
from adjudge.questions import Answer

_KEPT = TypeAdapter(tuple[dict[str, Answer], str, dict[str, str]])


class Store(Protocol):
    key: Callable[[Any], str]

    def get(self, keys: Sequence[str]) -> Mapping[str, str]: ...

    def put(self, replies: Mapping[str, str]) -> None: ...

    def clear(self) -> None: ...


class Remembering:
    def __init__(self, name: str, model: Model, store: Store):
        self._name, self._model, self._store = name, model, store
        self._replies: dict[str, Reply | InvalidInput] = {}
        self._stored_versions: set[str] = set()
        self.versions: set[str] = set()  # as it reported them

    def version(self) -> str:
        return self._model.version()

    def answer(self, queries: Sequence[Query]) -> list[Reply | InvalidInput]:
        """Raises if the upstream is mostly down: that trial would say nothing about the ladder."""
        asked = ({name: each.fingerprint for name, each in q.questions.items()} for q in queries)
        keys = [self._store.key([self.version(), q.state, next(asked)]) for q in queries]
        for key, kept in self._store.get([k for k in keys if k not in self._replies]).items():
            answers, version, doubts = _KEPT.validate_json(kept)
            self._replies[key] = Reply(answers, version, doubts=doubts, is_upstream=True)
            self._stored_versions.add(version)
        new = {key: q for key, q in zip(keys, queries, strict=True) if key not in self._replies}
        self._replies.update(zip(new, self._model.answer(list(new.values())), strict=True))
        fresh = {key: each for key in new if isinstance(each := self._replies[key], Reply)}
        good = {key: each for key, each in fresh.items() if each.answers}
        self.versions |= self._stored_versions | {each.version for each in good.values()}
        if self._stored_versions and self.versions != self._stored_versions:
            self._store.clear()
            raise ModelError(f"{self._name} has a new version since it was last tested. Try again.")
        parts = {key: (dict(r.answers), r.version, dict(r.doubts)) for key, r in good.items()}
        self._store.put({key: _KEPT.dump_json(each).decode() for key, each in parts.items()})
        down = [each for each in fresh.values() if each.error and not each.detail.get("refused")]
        if len(down) > len(queries) / 2:
            raise ModelError(f"Cannot test the ladder now. {self._name}: {down[0].error}.")
        return [self._replies[key] for key in keys]
