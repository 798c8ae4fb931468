"""Programs whose arguments are a language of their own. `reader:` in programs.yaml names one."""

from collections.abc import Callable

from adjudge.gate import edits
from adjudge.gate.commands import Context, Spec
from adjudge.gate.readers import code, files, git, network

BY_NAME: dict[str, Callable[[Spec, list[str], Context], None]] = {
    "apply_patch": edits.apply_patch,
    "archive": files.archive,
    "awk": code.awk,
    "copy": files.copy,
    "dd": files.dd,
    "fd": files.fd,
    "find": files.find,
    "git": git.git,
    "http": network.http,
    "interpreter": code.interpreter,
    "last_is_written": files.last_is_written,
    "project_script": code.project_script,
    "sed": code.sed,
    "shell": code.shell,
    "sql": network.sql,
    "xargs": files.xargs,
}
