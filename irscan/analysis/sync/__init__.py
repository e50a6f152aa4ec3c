"""Barriers, fences and flags: the phases that they make, and whether they do their job."""
