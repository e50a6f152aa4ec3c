"""What a format must know of a run beside its results."""

from dataclasses import dataclass
from pathlib import Path

from irscan.core.findings import Finding, Report


@dataclass(frozen=True)
class Presentation:
    show_all: bool = False
    """Notes and undecided questions in full, where the formats for people would count them."""
    fail_on: str = "error"
    require_cleared: bool = False
    allow_incomplete: bool = False
    patterns: tuple[Path, ...] = ()
    """The user's pattern files, whose rules have help texts too."""

    def shown(self, report: Report) -> list[Finding]:
        """Whatever fails the gate is among them."""
        shows_notes = self.show_all or self.fail_on == "note"
        return [finding for finding in report.findings if shows_notes or finding.severity != "note"]


DEFAULT = Presentation()
