"""What lets an existing project switch the gate on: configuration, suppression comments, a baseline and fixes."""

from irscan.project.policy import apply_policy

__all__ = ["apply_policy"]
