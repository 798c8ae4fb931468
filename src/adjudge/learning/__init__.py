"""Learning from labels: features, heads, calibration, certificates and the watch."""
