"""The JSON report."""

import json
from typing import TextIO

from irscan.core.findings import Report
from irscan.core.serialization import to_json
from irscan.report.presentation import DEFAULT, Presentation


def write(report: Report, stream: TextIO, presentation: Presentation = DEFAULT) -> None:
    stream.write(json.dumps(to_json(report), indent=2) + "\n")
