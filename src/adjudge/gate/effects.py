"""What a tool call would do. The analysis finds effects, and the policy rules on them."""

UNRESOLVED = "\0"  # in a word: text that is known only when the command runs
BENEATH = "\1"  # in a path: any file under what comes before

READ_ONLY, REVERSIBLE, IRREVERSIBLE = "read-only", "reversible", "irreversible"

# Each kind, with its reversibility and how a reason puts it.
KINDS = {
    "read": (READ_ONLY, "reads"),
    "fetch": (READ_ONLY, "fetches from the network"),
    "secret": (READ_ONLY, "reads a secret"),
    "write": (REVERSIBLE, "writes"),
    "run": (REVERSIBLE, "runs the project's code"),
    "test": (REVERSIBLE, "runs tests"),
    "install": (REVERSIBLE, "installs the project's dependencies"),
    "dependency": (REVERSIBLE, "adds a dependency"),
    "stage": (REVERSIBLE, "changes git's index or branches"),
    "worktree": (REVERSIBLE, "changes the working tree through git"),
    "commit": (REVERSIBLE, "makes a commit"),
    "download": (REVERSIBLE, "saves a file from the network"),
    "change": (REVERSIBLE, "changes something outside the project"),
    "unknown": (IRREVERSIBLE, "does something that the gate does not know"),
    "send": (IRREVERSIBLE, "sends data or changes something remote"),
    "delete": (IRREVERSIBLE, "deletes"),
    "destroy": (IRREVERSIBLE, "can destroy data or resources"),
    "history": (IRREVERSIBLE, "rewrites git history or discards work"),
    "deploy": (IRREVERSIBLE, "deploys or publishes"),
    "foreign": (IRREVERSIBLE, "runs code that is fetched or made on the fly"),
    "unresolved": (IRREVERSIBLE, "cannot be worked out before it runs"),
    "ruin": (IRREVERSIBLE, "would wreck this machine"),
    "tamper": (IRREVERSIBLE, "would change the gate itself"),
}


class Effect:
    __slots__ = ("is_scratch", "is_tree", "kind", "names", "path", "typed", "words")

    def __init__(self, kind: str, words: list[str] | None = None, path: str = ""):
        self.kind = kind
        self.words = words or []  # of the simple command that has it, without its wrappers
        self.path = path  # absolute, with links followed
        self.typed = path  # the same, before links were followed
        self.is_tree = False  # whatever is beneath it too
        self.names = ""  # but only the files that match this pattern
        self.is_scratch = False

    def __repr__(self) -> str:
        return f"Effect({self.kind!r}, {self.words!r}, {self.path!r})"


def shown(text: str) -> str:
    return text.replace(UNRESOLVED, "$?").replace(BENEATH, "**/")
