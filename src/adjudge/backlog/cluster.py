"""Starts Ray on this machine, or joins a cluster, with nothing reported to anyone."""

import logging
import os
import secrets
import sys
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stdout
from importlib.util import find_spec
from unittest.mock import patch
from urllib.parse import urlsplit

from adjudge.content import is_loopback
from adjudge.errors import MissingExtra, Unavailable

# It holds only the batches in flight. Ray's default is 30% of the machine's memory.
OBJECT_STORE_BYTES = 256 * 2**20


def check_installed() -> None:
    if not find_spec("ray"):  # it must not be imported before its environment is set
        raise MissingExtra("ray", "for --engine ray")


@contextmanager
def connected(address: str | None, cpus: int | None) -> Iterator[None]:
    """`cpus` is for the cluster that is started when there is no `address`."""
    _set_environment(address)
    import ray

    quietly = {"logging_level": logging.ERROR, "log_to_driver": False}
    try:
        if address:
            ray.init(address, **quietly)
        else:
            # Even with the dashboard and usage reporting off, Ray starts the dashboard's process,
            # which asks three clouds' metadata addresses where it is. No setting stops that.
            with patch("ray._private.node.Node.start_api_server"):
                ray.init(
                    "local",
                    num_cpus=cpus,
                    include_dashboard=False,
                    object_store_memory=OBJECT_STORE_BYTES,
                    **quietly,
                )
    except (OSError, ValueError, RuntimeError, ray.exceptions.RayError) as error:
        what = f"join the Ray cluster at {address}" if address else "start Ray"
        raise Unavailable(f"Cannot {what}: {error}") from error
    try:
        with redirect_stdout(sys.stderr):  # where Ray says that a worker died
            yield
    finally:
        ray.shutdown()


def _set_environment(address: str | None) -> None:
    """Ray reads these when it is imported, and its processes inherit them."""
    os.environ["RAY_USAGE_STATS_ENABLED"] = "0"
    # At `error`, every run prints a false alarm about restarting Ray Data's actors.
    os.environ.setdefault("RAY_BACKEND_LOG_LEVEL", "fatal")
    if not address or is_loopback(urlsplit(f"//{address}").hostname):
        # Despite its name, on any system. Without it Ray finds its own address by aiming a socket
        # at a public DNS server, and then listens on every interface.
        os.environ["RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER"] = "0"
    if not address:
        # Whoever can reach Ray's ports can run code, and other users can reach loopback.
        os.environ["RAY_AUTH_MODE"] = "token"
        os.environ.setdefault("RAY_AUTH_TOKEN", secrets.token_hex(32))
        # By default workers yield to everything else, and on a busy machine hardly run.
        os.environ.setdefault("RAY_worker_niceness", "0")
