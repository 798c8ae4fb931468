"""Takes secret values out of whatever is read from the browser."""

import base64
import html
import re
from collections.abc import Iterable
from typing import Any

HIDDEN = "[secret]"


def _spellings(character: str) -> str:
    if character.isspace():
        return r"(?:\s|\+|%(?:25)?(?:2[0B]|0[9AD]))+"
    quoted = "".join(f"%(?:25)*{byte:02x}" for byte in character.encode(errors="replace"))
    plain = {character, html.escape(character), f"\\{character}", character.upper()}
    return f"(?:{'|'.join([quoted, *map(re.escape, sorted(plain, key=len, reverse=True))])})"


class Secrets:
    """Knows a value in any letter case, and URL-, HTML- or base64-encoded."""

    def __init__(self, values: Iterable[str]):
        forms = {each.strip() for each in values} - {""}
        forms |= {base64.b64encode(f.encode(errors="replace")).decode().rstrip("=") for f in forms}
        patterns = (
            "".join(map(_spellings, " ".join(form.split())))
            for form in sorted(forms, key=len, reverse=True)
        )
        self._pattern = re.compile("|".join(patterns), re.IGNORECASE) if forms else None

    def hide(self, text: str) -> str:
        return self._pattern.sub(HIDDEN, text) if self._pattern else text

    def hide_in(self, value: Any) -> Any:
        if not self._pattern:
            return value
        if isinstance(value, dict):  # `kind` is ours, and a short secret could be part of it
            return {k: each if k == "kind" else self.hide_in(each) for k, each in value.items()}
        if isinstance(value, list):
            return [*map(self.hide_in, value)]
        return self.hide(value) if isinstance(value, str) else value
