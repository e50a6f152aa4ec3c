"""Runs scans: guarded worker processes, their limits, and the cache of their results."""
