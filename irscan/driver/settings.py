"""How a run is carried out."""

from dataclasses import dataclass, field
from pathlib import Path

from irscan.core.cache import Cache
from irscan.core.limits import Limits
from irscan.core.options import ScanOptions


@dataclass(frozen=True)
class RunSettings:
    options: ScanOptions = field(default_factory=ScanOptions)
    limits: Limits = field(default_factory=Limits)
    archs: tuple[str, ...] = ()
    """Globs over architecture names; empty means all."""
    toolchain: Path | None = None
    jobs: int = 1
    cache: Cache | None = None
    machine_code_only: bool = False
    pictures: bool = False
    """Whether workers also return the views that the HTML report draws."""
