"""One HTML file that works offline. The data is embedded as JSON, and scripts build the page from it as text nodes."""

import base64
import hashlib
import json
from html import escape
from importlib.resources import files
from typing import Any, TextIO

from irscan.core.findings import Report
from irscan.report.presentation import DEFAULT, Presentation
from irscan.views.html.data import page_data
from irscan.views.model import Inspection

_SCRIPTS = ("dom.js", "graph.js", "charts.js", "kernel.js", "findings.js", "page.js")
_PAGE = """\
<!DOCTYPE html>
<html lang="en">
<head>
<meta charset="utf-8">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; img-src data:; {sources}">
<meta name="viewport" content="width=device-width, initial-scale=1">
<link rel="icon" href="data:,">
<title>irscan: {title}</title>
<style>{style}</style>
</head>
<body>
<p id="fallback">irscan: {headline}. The rest of this report needs JavaScript, which some CI servers turn off for the
files that they serve. Download the file and open it.</p>
<script type="application/json" id="data">{data}</script>
<script>{script}</script>
</body>
</html>
"""


def write(report: Report, stream: TextIO, presentation: Presentation = DEFAULT) -> None:
    stream.write(_page(page_data(report, presentation)))


def write_inspection(inspection: Inspection, stream: TextIO) -> None:
    stream.write(_page(page_data(inspection.report, DEFAULT, inspection)))


def _page(data: dict[str, Any]) -> str:
    style, script = _asset("style.css"), '"use strict";\n' + "\n".join(map(_asset, _SCRIPTS))
    return _PAGE.format(
        sources=f"style-src '{_hash(style)}'; script-src '{_hash(script)}'",
        title=_text(data["title"]),
        headline=_text(data["headline"]),
        style=style,
        script=script,
        # Without `<`, nothing in the data can end its element or open a comment.
        data=json.dumps(data, separators=(",", ":")).replace("<", "\\u003c"),
    )


def _asset(name: str) -> str:
    return files(__name__).joinpath(name).read_text(encoding="ascii")


def _hash(text: str) -> str:
    return "sha256-" + base64.b64encode(hashlib.sha256(text.encode()).digest()).decode()


def _text(text: str) -> str:
    return escape(text).encode("ascii", "xmlcharrefreplace").decode()
