"""Decides every row of a file: in order, in bounded memory, and once each."""
