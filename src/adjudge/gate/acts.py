"""Recognises acts that people forbid by name, such as migrating or switching branch."""

import os
from collections.abc import Sequence

from adjudge.gate.commands import name_parts
from adjudge.gate.effects import Effect

_FORMATTERS = "prettier black gofmt goimports rustfmt isort yapf autopep8 format fmt spotless"
_SERVERS = "dev serve server runserver start uvicorn gunicorn nodemon preview up"
_BUILDERS = "build compile assemble package webpack"
_LINTERS = "lint eslint ruff flake8 pylint clippy rubocop golangci stylelint"
_DATABASES = "db database psql mysql sqlite3 mongosh"
_UPGRADES = "update upgrade up"
_DECLARES = ("public ", "pub ", "export ", "def ", "func ", "fun ", "function ", "async def ")
_COMMENTS = ("# ", "// ", "/* ", "/**", "<!--")


def does(act: str, effects: Sequence[Effect], before: str, after: str) -> bool:
    """`before` and `after` are the text that an edit takes out and puts in."""
    return any(_does(act, each, before, after) for each in effects if each.kind != "read")


def _does(act: str, effect: Effect, before: str, after: str) -> bool:
    words, kind = effect.words or [""], effect.kind
    # What is run, without the files that it is run on.
    names = [os.path.basename(words[0]), *(e for e in words[1:5] if not {"/", " "} & {*e})]
    parts = {part for each in names if each[:1] != "-" for part in name_parts(each)}
    is_git, is_run = words[0] == "git", kind != "test" and words[0] != "git"
    is_file = kind == "write" and not effect.is_scratch
    match act:
        case "migrate":
            applies = {"migrate", "upgrade", "downgrade", "rollback"} & parts
            applies |= {"push", "update", "run"} & parts if _is_database(parts) else set()
            return (
                is_run
                and bool(applies)
                and not {"status", "generate", "make"} & (parts - {words[0]})
            )
        case "format":
            fixes = {"--fix", "--write", "-a", "-A"} & {*words} and kind == "write"
            return is_run and bool(_any(_FORMATTERS, parts) or fixes)
        case "branch":
            return is_git and _any("switch checkout branch worktree", parts) and "--" not in words
        case "serve":
            is_short = words[1:] == ["s"] or words in (["vite"], ["flask", "run"]) or "-S" in words
            return (
                is_run
                and kind not in ("dependency", "install", "write")
                and (_any(_SERVERS, parts) or is_short)
            )
        case "version":
            old, new = (
                {e for e in t.lower().split("\n") if _sets_version(e)} for t in (before, after)
            )
            return bool(new - old) or (is_run and _any("version bumpversion bump", parts))
        case "upgrade":
            return is_run and (_any(_UPGRADES, parts) or bool({"-U", "-u", "--upgrade"} & {*words}))
        case "create":
            return is_file and is_new(effect, before, after)
        case "delete":
            return removes(effect) and not effect.is_scratch
        case "comment":
            return is_file and any(after.count(each) > before.count(each) for each in _COMMENTS)
        case "network":
            return kind in ("fetch", "download", "send", "install", "dependency") or (
                is_git and _any("fetch pull push clone", parts)
            )
        case "build":
            return is_run and kind != "delete" and (_any(_BUILDERS, parts) or names == ["make"])
        case "move":
            return "mv" in parts
        case "lint":
            return is_run and _any(_LINTERS, parts)
        case "database":
            return is_run and not effect.path and _any(f"{_DATABASES} migrate seed", parts)
        case "signature":
            return is_file and bool(_signatures(before) - _signatures(after))
        case "git":
            return is_git
        case "stage":
            return is_git and "add" in parts
    return kind in ("run", "test")


def removes(effect: Effect) -> bool:
    is_by_git = effect.words[:2] == ["git", "rm"] and "--cached" not in effect.words
    return effect.kind == "delete" or is_by_git


def is_new(effect: Effect, before: str, after: str) -> bool:
    """It makes a file, as far as can be told."""
    makes = effect.words[:1] in (["touch"], ["cat"], ["cp"], ["tee"], []) or bool(after)
    return effect.kind == "write" and makes and not before and not os.path.lexists(effect.path)


def _any(words: str, parts: set[str]) -> bool:
    return not parts.isdisjoint(words.split())


def _is_database(parts: set[str]) -> bool:
    return _any("db database migration migrations", parts)


def _signatures(text: str) -> set[str]:
    """The heads of the functions that it declares, but for those that are private by name."""
    lines = (each.strip() for each in text.split("\n"))
    heads = (e.partition("{")[0].partition("=>")[0] for e in lines if e.startswith(_DECLARES))
    public = (e for e in heads if "(" in e and ("def _" not in e or "def __" in e))
    return {"".join(each.split()).rstrip(":;") for each in public}


def _sets_version(line: str) -> bool:
    return line.lstrip(" \t\"'_<").startswith("version") and any(c.isdigit() for c in line)
