"""`mcp`."""

from typing import Annotated

import typer

from adjudge.cli.output import Dir
from adjudge.errors import ConfigError


def mcp(
    url: Annotated[str | None, typer.Option(help="An Adjudge server, to do the deciding.")] = None,
    folder: Dir = None,
) -> None:
    """Offer ask, decide and steering to an MCP client.

    It speaks over stdio. See docs/mcp.md.
    """
    from adjudge.agents.steering import Steering

    try:
        from adjudge.server.mcp import build
    except ImportError as error:
        raise ConfigError(str(error)) from None
    with Steering(folder, url=url) as steering:
        build(steering).run()
