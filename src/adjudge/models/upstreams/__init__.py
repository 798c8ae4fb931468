"""Models behind an HTTP API: one file per protocol, over one guarded way to call them."""
