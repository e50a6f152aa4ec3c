"""The JSON report."""

import json
from typing import TextIO

from irscan.core.findings import Report
from irscan.core.serialization import to_json


def write(report: Report, stream: TextIO) -> None:
    stream.write(json.dumps(to_json(report), indent=2) + "\n")
