"""How the chat servers differ: in constraining a label, and in switching thinking off."""

from typing import Any

from adjudge.content import lookup
from adjudge.models.upstreams.failures import Passing, Refused

Body = dict[str, Any]


class OpenAI:
    route = "chat/completions"
    constraint = "checked"  # nothing holds the decoder to the labels
    tokens_for_a_letter = 5  # reasoning models refuse 1

    def __init__(self) -> None:
        # Hosted models each refuse some of these, and are then asked without.
        self.optional: Body = {"temperature": 0, "reasoning_effort": "none"}
        self.limit_key = "max_tokens"

    def give_up(self, said: str) -> bool:
        """Drop the parameter that the server complained of, if there is one."""
        if "max_completion_tokens" in said and self.limit_key == "max_tokens":
            self.limit_key = "max_completion_tokens"
            return True
        named = [key for key in self.optional if key in said.replace(".", "_")]
        self.optional = {key: each for key, each in self.optional.items() if key not in named}
        return bool(named)

    def for_letter(self, letters: str) -> Body:
        return self.optional | {self.limit_key: self.tokens_for_a_letter}

    def for_json(self, schema: Body, tokens: int) -> Body:
        wanted = {"name": "probabilities", "strict": True, "schema": schema}
        form = {"type": "json_schema", "json_schema": wanted}
        return self.optional | {self.limit_key: tokens, "response_format": form}

    def tokens_of(self, reply: Body) -> Any:
        self._check_refusal(reply)
        if not isinstance(lookup(reply, "choices[0].message"), dict):
            raise Passing("its reply has no message")
        return lookup(reply, "choices[0].logprobs.content")

    def text_of(self, reply: Body) -> Any:
        self._check_refusal(reply)
        finished = lookup(reply, "choices[0].finish_reason") != "length"
        return lookup(reply, "choices[0].message.content") if finished else None

    def _check_refusal(self, reply: Body) -> None:
        filtered = lookup(reply, "choices[0].finish_reason") == "content_filter"
        if filtered or lookup(reply, "choices[0].message.refusal"):
            raise Refused("it refused to answer")


class _Templated(OpenAI):
    tokens_for_a_letter = 1

    def __init__(self) -> None:
        super().__init__()
        self.optional = {"temperature": 0, "chat_template_kwargs": {"enable_thinking": False}}


class VLLM(_Templated):
    constraint = "choices"

    def for_letter(self, letters: str) -> Body:
        return super().for_letter(letters) | {"structured_outputs": {"choice": list(letters)}}


class LlamaCpp(_Templated):
    constraint = "grammar"

    def for_letter(self, letters: str) -> Body:
        return super().for_letter(letters) | {"grammar": f"root ::= [{letters}]"}


class Ollama(OpenAI):
    """On its own route, as its OpenAI one silently cuts a prompt that is too long for the model.

    Its only constraint is a JSON schema, which would put a quotation mark in the label's place.
    """

    route = "/api/chat"

    def __init__(self) -> None:
        super().__init__()
        self.optional = {"think": False}

    def for_letter(self, letters: str) -> Body:
        return self._limited(1)

    def for_json(self, schema: Body, tokens: int) -> Body:
        return self._limited(tokens) | {"format": schema}

    def _limited(self, tokens: int) -> Body:
        options = {"temperature": 0, "num_predict": tokens}
        whole = {"truncate": False, "shift": False}
        return self.optional | whole | {"stream": False, "options": options}

    def tokens_of(self, reply: Body) -> Any:
        if reply.get("eval_count") and reply.get("done_reason") == "stop":
            raise Refused("the model wrote nothing")
        return reply.get("logprobs")

    def text_of(self, reply: Body) -> Any:
        return lookup(reply, "message.content") if reply.get("done_reason") == "stop" else None


DIALECTS = {"openai": OpenAI, "vllm": VLLM, "llamacpp": LlamaCpp, "ollama": Ollama}
