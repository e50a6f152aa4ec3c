"""Reads the launches of kernels from host IR."""

from irscan.launches.reader import read_launches

__all__ = ["read_launches"]
