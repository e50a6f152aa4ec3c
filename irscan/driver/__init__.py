"""Carries a run out: finds its inputs, hands them to workers, and gathers the results."""
