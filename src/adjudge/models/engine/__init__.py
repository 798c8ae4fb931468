"""Runs transformer encoders on the CPU, from ONNX graphs written here."""
