"""Refuses to start where the workers cannot: they rest on Linux's fork, process groups and memory limits."""

import sys

from irscan.core.errors import IrscanError


def require_linux() -> None:
    if (platform := sys.platform) != "linux":
        raise IrscanError(f"irscan runs on Linux only; this is {platform}")
