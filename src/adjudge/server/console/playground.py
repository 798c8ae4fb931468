"""The playground: tries questions, and writes the same call as code."""

import json
import shlex
import time
from pprint import pformat
from textwrap import indent
from typing import Any, Literal

from starlette.requests import Request

from adjudge import pages, yamlfile
from adjudge.content import Text, as_typed, validate
from adjudge.embedded import Embedded
from adjudge.errors import InvalidInput
from adjudge.models.settings import LEARNED
from adjudge.records import AskRequest, Name, Strict
from adjudge.server.access import Identity
from adjudge.server.console.reviewing import options_of


class Typed(Strict):
    name: Name
    type: Literal["choice", "noul", "score"]
    instructions: Text
    options: Text

    @property
    def question(self) -> dict[str, Any]:
        lines = [line.strip() for line in self.options.splitlines() if line.strip()]
        parts = (line.removesuffix(":").partition(": ") for line in lines)
        options = {name.strip(): about.strip() or None for name, _, about in parts}
        if self.type == "choice" and len(options) < len(lines):
            raise InvalidInput(f"{self.name!r} has two options with the same name.")
        criteria = {"choice": options, "score": lines}.get(self.type)
        asked = {"type": self.type, "instructions": self.instructions or None, "criteria": criteria}
        return {key: value for key, value in asked.items() if value is not None}


class Trial(Strict):
    state: Text
    model: Name
    questions: list[Typed]


def form(service: Embedded, _: Request, who: Identity) -> str:
    models = [name for name in service.project.settings.lineup.names if name != LEARNED]
    return pages.render("playground", who=who, models=models)


def ask(service: Embedded, request: Request, _: Identity, trial: Trial) -> str:
    questions = {each.name: each.question for each in trial.questions}
    if len(questions) < len(trial.questions):
        raise InvalidInput("Two questions have the same name.")
    body = {"model": trial.model, "state": as_typed(trial.state), "questions": questions}
    asked = validate(AskRequest, body | {"record": False})
    started = time.perf_counter()
    reply = service.ask(asked)
    ms = (time.perf_counter() - started) * 1000
    answers = {
        name: options_of(each, reply.answers[name]) for name, each in asked.questions.items()
    }
    for options in answers.values():
        options.sort(key=lambda option: -(option.probability or 0))
    url = request.headers.get("origin") or str(request.base_url).rstrip("/")
    return pages.render(
        "answers", answers=answers, model=reply.model, ms=ms, snippets=snippets(url, body)
    )


def snippets(url: str, body: dict[str, Any]) -> dict[str, str]:
    questions, model = body["questions"], body["model"]
    is_default = model.startswith("jev-")
    arguments = [pformat(each, width=72, sort_dicts=False) for each in (body["state"], questions)]
    arguments += [] if is_default else [f"model={model!r}"]
    decision = {"owner": "your-team", "questions": questions}
    decision |= {"outcome": next(iter(questions))} if len(questions) > 1 else {}
    decision |= {} if is_default else {"models": [model]}
    return {
        "curl": (
            f"curl {shlex.quote(f'{url}/v1/systemone')} \\\n"
            '  -H "Authorization: Bearer $ADJUDGE_API_KEY" \\\n'
            f"  -H 'Content-Type: application/json' \\\n"
            f"  -d {shlex.quote(json.dumps(body, ensure_ascii=False))}"
        ),
        "Python": (
            f"from adjudge import Adjudge\n\nwith Adjudge(url={url!r}) as judge:\n"
            "    answers = judge.ask(\n"
            + "".join(indent(each, " " * 8) + ",\n" for each in arguments)
            + "    )\nprint({name: answer.top for name, answer in answers.items()})\n"
        ),
        "Decision file": yamlfile.dump(decision),
    }
