"""Finds device modules in files and containers. Knows nothing of IR."""
