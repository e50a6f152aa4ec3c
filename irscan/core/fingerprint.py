"""Names that stay the same from one run to the next. Baselines and SARIF store them, so they must never change."""

import hashlib
import os
import re
from dataclasses import astuple, dataclass
from functools import lru_cache
from pathlib import Path

from irscan.core.findings import Finding, Location, without_closure_numbers
from irscan.core.names import short_name, template_arguments
from irscan.core.sources import Sources, relative_to

# The inline namespaces in which rocSOLVER, rocPRIM, CUB and Thrust carry their version.
_VERSION_NAMESPACE = re.compile(r"\b(?:v\d{5,}|\w+_\d{5,}_\w*NS)::")
_UPWARDS = re.compile(r"^(?:\.\./)+")
_OPERATOR = re.compile(r"\boperator\s*(?:\(\)|\[\]|[-+*/%^&|~!=<>,]+)")
_BRACKETED = re.compile(r"<[^<>()]*>|\([^()]*\)|\{[^{}]*\}|\[[^\[\]]*\]")
_QUALIFIERS = {"const", "volatile", "restrict", "__restrict"}


@dataclass(frozen=True, order=True)
class Fingerprint:
    """What format 1 of the baseline and SARIF go by: no line, column, message, template argument or mangled name.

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
    file = portable_path(finding.location, finding.input, root, sources)
    return Fingerprint(file, bare_name(finding.function), finding.rule, finding.subject)


def digest(*texts: str) -> str:
    return hashlib.sha256("\0".join(texts).encode(errors="backslashreplace")).hexdigest()[:12]


def stable_name(name: str) -> str:
    """A demangled name without what other compilers, other units and later releases of a library spell otherwise."""
    return _VERSION_NAMESPACE.sub("", without_closure_numbers(name))


@lru_cache(maxsize=4096)
def kernel_identity(symbol: str) -> tuple[str, str]:
    """Its name, and for an instance of a template a digest of the arguments."""
    arguments = stable_name(template_arguments(symbol))
    return stable_name(short_name(symbol)), arguments and digest(arguments)


def portable_path(location: Location, input_path: str, root: Path, sources: Sources) -> str:
    """Relative to `root`, so that another checkout gives the same result. Empty without debug info."""
    if not location.file:
        return ""
    path = sources.path_of(location, input_path)
    return relative_to(path, root) or _outside(path, root)


def is_same_file(stored: str, found: str, root: Path) -> bool:
    """Of two results of `portable_path`. A job that merges reports need not have its checkout where theirs was."""
    if stored == found:
        return True
    is_from_elsewhere = found.startswith(("/", "../")) and not os.path.lexists(root / found)
    return bool(stored) and is_from_elsewhere and found.endswith("/" + _UPWARDS.sub("", stored))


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
