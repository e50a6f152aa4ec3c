"""Makes the fixtures that run commands known to the tests of this folder."""

from commands import irscan, report_of

__all__ = ["irscan", "report_of"]
