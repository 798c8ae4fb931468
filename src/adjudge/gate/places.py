"""Where things are: the gate's own files, the project, scratch space and secrets."""

import os
import stat
from fnmatch import fnmatchcase

from adjudge.gate.effects import BENEATH, UNRESOLVED, Effect

SCRATCH = "/tmp/adjudge-made-by-mktemp"
MOST_MATCHES = 2000
_SINKS = ("/dev/null", "/dev/stdout", "/dev/stderr", "/dev/tty", "/dev/fd/1", "/dev/fd/2", "-")
_HOST_FOLDERS = {
    ".claude": "CLAUDE_CONFIG_DIR",
    ".codex": "CODEX_HOME",
    ".pi": "PI_CODING_AGENT_DIR",
}
# What a host reads as notes, not as settings, hooks or the record of a conversation.
_HOSTS_NOTES = ("plans", "todos", "memory", "worktrees", "CLAUDE.md", "AGENTS.md")
_OWN_NAMES = {".adjudge", "adjudge.yaml", "adjudge.yml", ".claude.json", ".mcp.json"}
_SECRET_ENDINGS = (".env", "key.pem", "/.kube/config", "/.docker/config.json", "/gh/hosts.yml")
_CACHES = """__pycache__ .pytest_cache .mypy_cache .ruff_cache .hypothesis .tox .nox .coverage
    htmlcov .nyc_output .eslintcache .parcel-cache .turbo .next .nuxt .svelte-kit .vite .gradle
    .DS_Store .ipynb_checkpoints .phpunit.cache .phpunit.result.cache CMakeCache.txt CMakeFiles
    .dart_tool
    .zig-cache zig-out TestResults .stack-work dist-newstyle .cxx .angular .sass-cache"""
_OUTPUTS = """build dist out target node_modules coverage .venv venv bin obj _build .build deps
    vendor tmp cache .cache site _site .output"""
_LEFTOVERS = """.pyc .pyo .o .obj .class .orig .rej .tmp .swp .egg-info .tsbuildinfo .gcda .gcno
    .profraw .prof .out"""
_SECRET_FOLDERS = (".ssh", ".aws", ".gnupg", ".kube", ".azure", ".password-store", "gcloud")
_SECRET_FILES = """.netrc .pgpass .pypirc .git-credentials .vault-token .credentials.json id_rsa
    id_ed25519 id_ecdsa id_dsa shadow environ"""
_TEST_FOLDERS = ("test", "tests", "__tests__", "spec", "specs", "e2e", "testdata", "__snapshots__")


def home() -> str:
    """The gate's folder, unless `--dir` names another."""
    settings = os.environ.get("XDG_CONFIG_HOME") or os.path.expanduser("~/.config")
    return os.path.abspath(os.environ.get("ADJUDGE_DIR") or os.path.join(settings, "adjudge"))


def find_root(cwd: str) -> str:
    """The repository, or else the folder. A home folder is nobody's project."""
    at = cwd = os.path.realpath(cwd)
    user = os.path.realpath(os.path.expanduser("~"))
    while not holds(at, user):
        if os.path.exists(os.path.join(at, ".git")):
            return at
        at = os.path.dirname(at)
    is_general = holds(cwd, user) or cwd in ("/tmp", "/etc", "/usr", "/var", "/opt", "/home")
    return "" if is_general else cwd


def holds(folder: str, path: str) -> bool:
    return bool(folder) and (path == folder or path.startswith(folder.rstrip("/") + "/"))


class Places:
    def __init__(self, root: str, gate_folder: str):
        self.root = root
        self._gate = os.path.realpath(gate_folder)
        self._ignored: set[str] | None = None
        self._own: dict[str, str] = {}

    def touch(
        self, kind: str, word: str, cwd: str, words: list[str], *, tree: bool = False
    ) -> list[Effect]:
        """The effects of reading, writing or deleting whatever a word names."""
        base, beneath, names = word.partition(BENEATH)
        if base in _SINKS or not (base or beneath):
            return []
        if base.startswith(("/dev/tcp/", "/dev/udp/")):
            return [Effect("send", words)]
        path = os.path.join(cwd, base)
        if UNRESOLVED in path:
            return [] if kind == "read" else [Effect("unresolved", words)]
        found = []
        for each in _matches(path):
            # Deleting a link leaves its target, but deleting through one does not.
            is_link_itself = kind == "delete" and not beneath and os.path.islink(each)
            folder, name = os.path.split(each)
            real = (
                os.path.join(os.path.realpath(folder), name)
                if is_link_itself
                else os.path.realpath(each)
            )
            effect = Effect(kind, words, real)
            effect.typed, effect.names = os.path.normpath(each), names
            effect.is_tree = tree or bool(beneath)
            effect.is_scratch = (
                not holds(self.root, effect.typed) and ".." not in base and self._is_scratch(real)
            )
            found.append(effect)
        return found

    def is_inside(self, path: str) -> bool:
        return holds(self.root, path)

    def relative(self, path: str) -> str:
        return os.path.relpath(path, self.root) if self.is_inside(path) else path

    def _is_scratch(self, path: str) -> bool:
        """In the temporary folder, but not in a private one there, or beside the project."""
        for temporary in ("/tmp", "/var/tmp", os.environ.get("TMPDIR") or "/tmp"):
            temporary = os.path.realpath(temporary)
            if holds(temporary, path) and path != temporary:
                first = os.path.join(temporary, path[len(temporary) + 1 :].partition("/")[0])
                is_private = (
                    os.path.isdir(first) and not stat.S_IMODE(os.stat(first).st_mode) & 0o077
                )
                return not (is_private or holds(first, self.root) or "*" in first)
        return False

    def _own_folders(self) -> dict[str, str]:
        """Each as it is named, and as it resolves."""
        if self._own:
            return self._own
        package = os.path.dirname(os.path.dirname(os.path.realpath(__file__)))
        folders = [os.path.join(self._gate, name) for name in ("adjudge.yaml", ".adjudge")]
        folders += [
            os.environ.get(v) or os.path.expanduser(f"~/{n}") for n, v in _HOST_FOLDERS.items()
        ]
        folders += ["/etc/claude-code", "/etc/codex", "/Library/Application Support/ClaudeCode"]
        folders += [package] * (not self.is_inside(package) or "site-packages" in package)
        folders += [
            os.path.join(self._gate, "decisions", f"tool-gate.{e}") for e in ("yaml", "yml")
        ]
        self._own = {folder: os.path.realpath(folder) for folder in folders}
        return self._own

    def is_own(self, effect: Effect) -> bool:
        """The gate's policy, keys, ledger and code, and the hosts' settings and records."""
        folders = self._own_folders()
        for path in (effect.path, effect.typed):
            parts = path.split("/")
            hosts = [n for n, part in enumerate(parts) if part in _HOST_FOLDERS]
            if hosts and set(parts[hosts[-1] :]) & set(_HOSTS_NOTES):
                continue
            if hosts or _OWN_NAMES & set(parts):
                return True
            if any(holds(folder, path) for folder in folders.values()):
                return True
        removes = effect.kind == "delete" and not effect.names
        nearby = [os.path.join(effect.path, name) for name in (*_HOST_FOLDERS, "adjudge.yaml")]
        return removes and any(
            holds(effect.path, f) and os.path.exists(f) for f in [*folders, *nearby]
        )

    def is_disposable(self, effect: Effect) -> bool:
        """A cache, or build output that git ignores, so that running the build brings it back."""
        parts = [*self.relative(effect.path).split("/"), effect.names]
        endings = tuple(_LEFTOVERS.split())
        if any(part in _CACHES.split() or part.endswith(endings) for part in parts):
            return True
        if self._ignored is None:
            self._ignored = set()
            ignore_file = os.path.join(self.root, ".gitignore")
            if os.path.isfile(ignore_file):
                with open(ignore_file, errors="replace") as file:
                    self._ignored = {
                        line.strip().removeprefix("**/").removesuffix("/*").strip("/")
                        for line in file
                    }
        outputs = (e for e in parts if e in _OUTPUTS.split() or "build" in e.split("-"))
        return any(fnmatchcase(each, line) for each in outputs for line in self._ignored - {"*"})


def is_secret(path: str) -> bool:
    *folders, name = path.split("/")
    if (
        name.endswith((".pub", ".example", ".sample", ".template", ".dist"))
        or name == "known_hosts"
    ):
        return False
    is_known = name.startswith(".env.") or path.endswith((*_SECRET_ENDINGS, "/.codex/auth.json"))
    is_known |= path == os.path.expanduser("~/.npmrc")
    in_folder = any(each in _SECRET_FOLDERS for each in [*folders, name]) and name != "config"
    return is_known or in_folder or name in _SECRET_FILES.split()


def is_test(relative: str) -> bool:
    *folders, name = relative.split("/")
    stem = name.rpartition(".")[0] or name
    in_folder = any(
        e.lower() in _TEST_FOLDERS or e.endswith((".Tests", "Test", "Tests"))
        for e in [*folders, name]
    )
    named = stem.startswith("test_") or stem in ("conftest", "tests")
    return (
        in_folder
        or named
        or stem.endswith(("_test", ".test", "_spec", ".spec", "Test", "Tests", "Spec"))
    )


def _matches(path: str) -> list[str]:
    """A pattern stands for itself too, as its files may not exist yet."""
    if not any(mark in path for mark in "*?["):
        return [path]
    from glob import iglob
    from itertools import islice

    return [path, *islice(iglob(path), MOST_MATCHES)]
