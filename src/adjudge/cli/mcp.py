"""`mcp`."""

from typing import Annotated

import typer

from adjudge.cli.output import Dir


def mcp(
    url: Annotated[str | None, typer.Option(help="An Adjudge server, to do the deciding.")] = None,
    folder: Dir = None,
) -> None:
    """Offer ask, decide and steering to an MCP client.

    It speaks over stdio. See docs/mcp.md.
    """
    from adjudge.agents.steering import Steering
    from adjudge.server.mcp import build

    with Steering(folder, url=url) as steering:
        build(steering).run()
