"""Steering in Claude Code, Codex and pi. It advises: when it fails, the host goes on."""
