"""Paths through a kernel: the branches that lead to an event, and the events that path rules name."""
