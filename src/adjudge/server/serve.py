"""Starts the server."""

import gc
import signal
import socket
from collections.abc import Callable

from adjudge.embedded import Embedded
from adjudge.embedded.webhooks import secret_of
from adjudge.errors import ConfigError
from adjudge.project import Project
from adjudge.server import logs
from adjudge.server.access import Access
from adjudge.server.app import create_app
from adjudge.server.health import Health
from adjudge.server.running import Server


def serve(
    project: Project,
    host: str,
    port: int,
    say: Callable[[str], None],
    *,
    log_requests: bool,
    drain: int,
    grace: int,
) -> None:
    service = Embedded(project)
    try:
        # Bound first, so that a port in use is reported before a long download.
        with _bind(host, port) as listener:
            for hook in project.settings.webhooks:
                secret_of(hook)
            service.warm()
            access, health = Access(project, host, service.ledger), Health(service)
            server = Server(create_app(service, access, health), health, drain=drain, grace=grace)
            # From the announcement on, and while the ledger closes, a signal means the same.
            for each in (signal.SIGINT, signal.SIGTERM):
                signal.signal(each, server.handle_exit)
            listener.listen(server.config.backlog)
            address = f"[{host}]" if ":" in host else host
            _announce(f"http://{address}:{listener.getsockname()[1]}", project, access, say)
            logs.set_up(requests=log_requests)
            access.warn_of_unknown_keys()
            gc.freeze()  # or each full collection walks every module, and stalls all requests
            with service.upkeep():
                server.run([listener])
    finally:
        service.close()


def _bind(host: str, port: int) -> socket.socket:
    listener = socket.socket(socket.AF_INET6 if ":" in host else socket.AF_INET)
    listener.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    try:
        listener.bind((host, port))
    except OSError as error:
        listener.close()
        raise ConfigError(
            f"Cannot listen on {host}:{port}: {error.strerror}. Choose another --host or --port."
        ) from None
    return listener


def _announce(url: str, project: Project, access: Access, say: Callable[[str], None]) -> None:
    say(f"Adjudge is serving on {url}")
    say(f"Decisions: {', '.join(project.decision_names()) or 'none yet (try `adjudge init`)'}")
    if access.stored.get("admin"):
        say(f"Admin link, shown once: {url}/?key={access.admin_key}")
    else:
        say(f"Console: {url}/")
    for name in access.stored:
        say(f"The {name} key is in {project.private / f'{name}.key'}")
