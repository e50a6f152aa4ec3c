"""Divides the kernels of one large module among workers, and puts their results together."""

from collections.abc import Sequence

from irscan.core.findings import Report
from irscan.scan.collector import Collector

# Each worker reads the whole module and starts the analysis anew, which costs about a second.
_MIN_SHARE_BYTES = 400_000
# Beyond this the repeated reading outweighs the gain, and every worker holds the whole text.
_MAX_SHARES = 8

Share = Collector
"""The verdicts on one stretch of a module's kernels."""


def share_count(module_bytes: int, jobs: int) -> int:
    """Among how many of `jobs` idle workers it pays to divide a module with this much bitcode."""
    return max(min(module_bytes // _MIN_SHARE_BYTES, jobs, _MAX_SHARES), 1)


def join_shares(shares: Sequence[Share], path: str) -> Report:
    """The report that `scan_module` gives, from all the shares of a module in their order."""
    whole = Collector(shares[0].module, shares[0].superseded_by)
    for share in shares:
        for kernel in share.kernels:
            whole.add(kernel)
    return whole.report(path)
