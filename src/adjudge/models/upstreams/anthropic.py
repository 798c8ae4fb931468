"""`anthropic`: the Messages API. It has no log-probabilities, so the model states its numbers."""

from typing import Any

from adjudge.models.settings import AnthropicSettings
from adjudge.models.upstreams.failures import Passing, Refused
from adjudge.models.upstreams.prompted import Prompted

API_VERSION = "2026-10-21"


class Anthropic(Prompted):
    route = "messages"
    settings: AnthropicSettings

    def json_request(
        self, system: str, prompt: str, schema: dict[str, Any], tokens: int
    ) -> tuple[dict[str, Any], str, dict[str, str]]:
        body = {
            "model": self.settings.model,
            "max_tokens": tokens,
            "system": system,
            "messages": [{"role": "user", "content": prompt}],
            "output_config": {"format": {"type": "json_schema", "schema": schema}},
        }
        return body | self.settings.extra, self.route, {"anthropic-version": API_VERSION}

    def text_of(self, reply: dict[str, Any]) -> str:
        if reply.get("stop_reason") == "refusal":
            raise Refused("it refused to answer")
        blocks = reply.get("content")
        finished = reply.get("stop_reason") in ("end_turn", "stop_sequence")
        if not finished or not isinstance(blocks, list):
            raise Passing("the model did not finish its answer")
        texts = (b.get("text") for b in blocks if isinstance(b, dict) and b.get("type") == "text")
        return "".join(map(str, texts))
