"""Runs a flattened kernel symbolically and records what its threads do as a trace."""
