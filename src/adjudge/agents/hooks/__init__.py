"""Installing the gate in Claude Code, Codex and pi, and proving that it holds in any host."""
