"""Models: anything that answers questions."""
