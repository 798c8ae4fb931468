"""Whether a model fits a machine, and how it runs there."""
