"""Makes each named model once, when it is first needed."""

from collections.abc import Iterable, Mapping
from pathlib import Path

from adjudge.models.base import Model
from adjudge.models.local import LocalModel
from adjudge.models.settings import LEARNED, LOCAL, LocalSettings


class Registry:
    def __init__(self, configured: Mapping[str, LocalSettings]):
        settings = {LOCAL: LocalSettings(), **configured}
        self.local = {name: LocalModel(each) for name, each in settings.items()}

    def ladder(self, names: Iterable[str], learned: Model | None) -> dict[str, Model]:
        """`learned` is passed over until it has learned something."""
        models: dict[str, Model | None] = {**self.local, LEARNED: learned}
        return {name: model for name in names if (model := models[name])}

    def behind(self, name: str) -> LocalModel:
        """The networks that a name runs on: `learned` uses those of `local`."""
        return self.local[LOCAL if name == LEARNED else name]

    def describe(self) -> dict[str, str]:
        return {LEARNED: "Trained on labels; it answers adopted questions only."} | {
            name: f"Zero-shot: {Path(m.settings.model).name}." for name, m in self.local.items()
        }
