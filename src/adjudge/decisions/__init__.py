"""Decisions: their files, their rules, and the pipeline that every verdict takes."""
