"""The ledger: immutable events, erasable content, and an index of where each verdict stands."""
