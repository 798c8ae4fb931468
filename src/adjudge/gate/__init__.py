"""The tool gate's rules. A hook loads them on every call, so they import nothing heavy."""
