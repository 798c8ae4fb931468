import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any


def main() -> None:
    # A hook runs before every tool call, and has no time to import Typer.
    words = [
        part for each in sys.argv[1:] for part in each.replace("--dir=", "--dir\0").split("\0")
    ]
    steers = words[-1:] == ["--steer"]
    words = words[:-1] if steers else words
    is_plain = len(words) == 2 or (len(words) == 4 and words[2] == "--dir")
    if is_plain and words[0] == "hook" and words[1] in ("claude-code", "codex", "pi"):
        from adjudge.gate import hook

        folder = words[3] if words[2:] else None
        if steers:
            from adjudge.agents.hooks.steer import relay

            return relay.main(words[1], folder)
        hook.main(words[1], folder, _compile_policy)
    from adjudge.cli import run

    run()


def _compile_policy(folder: str, root: str) -> "dict[str, Any]":
    from adjudge.agents.policy import compile_policy

    return compile_policy(folder, root)


if __name__ == "__main__":
    main()
