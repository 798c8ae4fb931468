"""Steering inside agent frameworks. Each adapter needs its own extra, so none is imported here."""

from adjudge.agents.frameworks.plan import Effect, Event, Halted, Plan

__all__ = ["Effect", "Event", "Halted", "Plan"]
