"""Reads what a human asks of an agent, clause by clause. `statements.py` is the way in."""
