"""The gate inside agent frameworks. Each adapter needs its own extra, so none is imported here."""

from adjudge.agents.hosts.calls import Aborted

__all__ = ["Aborted"]
