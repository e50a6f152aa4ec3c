"""The failures that reach users as one line, without a traceback."""


class IrscanError(Exception):
    """Something the user can put right; the message names the file and the cause."""


class PatternError(IrscanError):
    """A mistake in a pattern file; the message starts with `file:line:column`."""


class UnsupportedError(IrscanError):
    """Valid IR that the analysis cannot follow. The kernel is counted as not checked."""
