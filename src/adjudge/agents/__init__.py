"""Controls for agents, built on decisions."""
