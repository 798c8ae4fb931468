"""`Browser`: does a task on a web site, one recorded decision a step."""

import os
from base64 import b64encode
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any

from adjudge import pages
from adjudge.agents.browsing.fence import Fence, site_of
from adjudge.agents.browsing.hazards import Approve, Guard
from adjudge.agents.browsing.records import Request, Result, Step
from adjudge.agents.browsing.secrets import Secrets
from adjudge.agents.browsing.task import Task
from adjudge.agents.gate import Gate
from adjudge.content import validate
from adjudge.embedded import Embedded
from adjudge.errors import InvalidInput, ModelError
from adjudge.ledger.masking import MASK, mask
from adjudge.project import Project
from adjudge.service import Adjudge, Closing

__all__ = ["Browser", "Result", "Step"]

WRITER_TOKENS = 400
_WRITE = "Write only the text to type into `field`, so as to do `task`."


class Browser(Closing):
    """`dir` has the settings and the gate's policy. A `judge` decides in place of its models."""

    def __init__(self, dir: str | os.PathLike[str] | None = None, *, judge: Adjudge | None = None):
        self._project = Project(dir)
        self._owns_judge = judge is None
        self.adjudge = judge or Adjudge(dir)

    def close(self) -> None:
        if self._owns_judge:
            self.adjudge.close()

    def browse(
        self,
        task: str,
        url: str,
        *,
        values: Mapping[str, str] | None = None,
        secrets: Mapping[str, str] | None = None,
        expect: str | Sequence[str] = (),
        allow_sites: Sequence[str] = (),
        approve: Approve | None = None,
        writer: str | None = None,
        trace: str | os.PathLike[str] | None = None,
        on_step: Callable[[Step], None] | None = None,
        from_model: bool = False,
        **limits: float,
    ) -> Result:
        """Runs in a fresh Chromium. `from_model` says that no person wrote the task.

        The limits are `max_steps`, `seconds`, `goal_threshold` and `stuck_threshold`.
        """
        given = {"task": task, "url": url, "values": values or {}, "secrets": secrets or {}}
        lists = {"expect": [expect] if isinstance(expect, str) else expect}
        request = validate(Request, given | lists | {"allow_sites": allow_sites} | limits)
        if trace and (Path(trace).is_dir() or not Path(trace).parent.is_dir()):
            raise InvalidInput(f"{trace}: name a file, in a folder that exists.")
        from adjudge.agents.browsing import chromium, running

        program = chromium.find(self._project.settings.browser)
        # A value called `password` is a secret, however it was given.
        hidden = {k: v for k, v in request.values.items() if mask({k: ""}).get(k) == MASK}
        hidden |= request.secrets
        plain = {k: v for k, v in request.values.items() if k not in hidden}
        cover = Secrets(hidden.values())
        wanted = Task(cover.hide(request.task), plain, hidden)
        fence = Fence([site_of(request.url), *request.allow_sites])
        with (
            self._writing(writer) as write,
            Gate(self._project.folder) as gate,
            chromium.launched(program, fence, cover) as tab,
        ):
            guard = Guard(gate, [] if from_model else [wanted.text], approve)
            result = running.Run(
                request, wanted, self.adjudge, tab, fence, guard, cover, write, bool(trace), on_step
            ).finish()
        if trace:
            _write_trace(result, Path(trace))
        return result

    @contextmanager
    def _writing(self, name: str | None) -> Iterator[Callable[[Any], str] | None]:
        if name is None:
            yield None
            return
        from adjudge.models.upstreams.prompted import Prompted

        with closing(Embedded(self._project)) as space:
            if not isinstance(model := space.models.upstreams.get(name), Prompted):
                raise InvalidInput(f"The writer {name!r} is not a chat or anthropic upstream.")

            def write(about: Any) -> str:
                text, reply = model.write(mask(about), _WRITE, WRITER_TOKENS)
                if reply.error:
                    raise ModelError(f"The writer {name} failed: {reply.error}")
                return text

            yield write


def _write_trace(result: Result, file: Path) -> None:
    pictures = [b64encode(each.screenshot or b"").decode() for each in result.steps]
    try:
        file.write_text(pages.render("trace", result=result, pictures=pictures), "utf-8")
    except OSError as error:
        raise InvalidInput(f"Cannot write {file}: {error.strerror}.") from None
