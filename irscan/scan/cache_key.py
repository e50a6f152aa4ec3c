"""The part of a cache key that stands for irscan itself and for the options of a scan."""

import os
from pathlib import Path

from irscan.core.cache import digest, files_digest
from irscan.core.options import ScanOptions
from irscan.patterns.library import pattern_files
from irscan.version import __version__


def scan_fingerprint(options: ScanOptions) -> str:
    """All that decides a module's result, apart from the module."""
    # An installation from git keeps its version number from commit to commit, so the code itself is hashed.
    package = os.walk(Path(__file__).parent.parent)
    code = sorted(f"{folder}/{name}" for folder, _, names in package for name in names if name.endswith(".py"))
    files = files_digest([*code, *pattern_files(options.patterns)])
    select = None if options.select is None else sorted(options.select)
    return digest(__version__, files, select, sorted(options.ignore), options.block_sizes, options.effort)
