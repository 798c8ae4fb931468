"""Makes each named model once, and puts them in the order asked for."""

from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import TYPE_CHECKING

from adjudge.models.base import Meter, Model
from adjudge.models.local import LocalModel
from adjudge.models.settings import LEARNED, LOCAL, LocalSettings, ModelSettings, UpstreamSettings

if TYPE_CHECKING:
    from adjudge.models.upstreams.base import Upstream
    from adjudge.models.upstreams.transport import Transport


class Registry:
    def __init__(self, configured: Mapping[str, ModelSettings], meter: Meter):
        settings = {LOCAL: LocalSettings(), **configured}
        self.local = {n: LocalModel(s) for n, s in settings.items() if isinstance(s, LocalSettings)}
        self.upstreams: dict[str, Upstream] = {}
        self._transport: Transport | None = None
        if remote := {n: s for n, s in settings.items() if isinstance(s, UpstreamSettings)}:
            self._connect(remote, meter)

    def _connect(self, remote: Mapping[str, UpstreamSettings], meter: Meter) -> None:
        from adjudge.models.upstreams import anthropic, chat, systemone, transport

        self._transport = transport.Transport()
        kinds: dict[str, type[Upstream]] = {
            "systemone": systemone.SystemOne,
            "chat": chat.Chat,
            "anthropic": anthropic.Anthropic,
        }
        for name, settings in remote.items():
            self.upstreams[name] = kinds[settings.kind](name, settings, self._transport, meter)

    def close(self) -> None:
        if transport := self._transport:
            self._transport = None
            transport.close()

    @property
    def waiting(self) -> int:
        return self._transport.waiting if self._transport else 0

    def ladder(self, names: Iterable[str], learned: Model | None) -> dict[str, Model]:
        """`learned` is passed over until it has learned something."""
        models: dict[str, Model | None] = {**self.local, **self.upstreams, LEARNED: learned}
        return {name: model for name in names if (model := models[name])}

    def behind(self, name: str) -> LocalModel:
        """The networks that a name runs on: `learned` uses those of `local`."""
        return self.local[LOCAL if name == LEARNED else name]

    def version(self, name: str) -> str:
        return (self.upstreams.get(name) or self.behind(name)).version()

    def describe(self) -> dict[str, str]:
        return (
            {LEARNED: "Trained on labels; it answers adopted questions only."}
            | {n: f"Zero-shot: {Path(m.settings.model).name}." for n, m in self.local.items()}
            | {n: f"An upstream, of kind {m.settings.kind}." for n, m in self.upstreams.items()}
        )
