"""The identity of a finding from one run to the next. Baselines store it, so it must never change."""

import hashlib
import os
import re
from dataclasses import astuple, dataclass
from pathlib import Path

from irscan.core.findings import Finding
from irscan.core.sources import Sources, relative_to

_OPERATOR = re.compile(r"\boperator\s*(?:\(\)|\[\]|[-+*/%^&|~!=<>,]+)")
_BRACKETED = re.compile(r"<[^<>()]*>|\([^()]*\)|\{[^{}]*\}|\[[^\[\]]*\]")
_QUALIFIERS = {"const", "volatile", "restrict", "__restrict"}


@dataclass(frozen=True, order=True)
class Fingerprint:
    """Only what the programmer wrote: no line, column, message, template argument or mangled name.

    Several findings of one rule on one array in one function share a fingerprint; they are told apart by counting.
    """

    file: str
    function: str
    rule: str
    subject: str

    @property
    def digest(self) -> str:
        return hashlib.sha256("\0".join(astuple(self)).encode(errors="backslashreplace")).hexdigest()[:32]


def fingerprint(finding: Finding, root: Path, sources: Sources) -> Fingerprint:
    """Paths are relative to `root`, so that another checkout gives the same result."""
    file = ""
    if finding.location.file:
        path = sources.path(finding.location.file, finding.input)
        file = relative_to(path, root) or _outside(path, root)
    return Fingerprint(file, bare_name(finding.function), finding.rule, finding.subject)


def _outside(path: Path, root: Path) -> str:
    """A baseline in ci/ must survive a move of the checkout, and one that names /opt/rocm a change of its depth."""
    checkout = next((folder for folder in root.parents if (folder / ".git").exists()), root.parent)
    inside = relative_to(path, checkout) is not None and checkout != checkout.parent
    return (
        Path(os.path.relpath(os.path.realpath(path), os.path.realpath(root))).as_posix() if inside else path.as_posix()
    )


def bare_name(function: str) -> str:
    """`sum` for `void ns::Tile<4>::sum<float>(float*) const`, whichever instance led the finding."""
    name = _OPERATOR.sub("operator", function)
    while (shorter := _BRACKETED.sub("", name)) != name:
        name = shorter
    words = [word for word in re.findall(r"[\w~]+", name.partition("<")[0]) if word not in _QUALIFIERS]
    return words[-1] if words else function
