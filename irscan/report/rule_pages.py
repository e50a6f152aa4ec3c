"""The rules' own texts, for the terminal and for the manual."""

from collections.abc import Collection
from typing import TYPE_CHECKING, TextIO

from irscan.core.wording import printable
from irscan.report.styled import SEVERITY_STYLES, Line, encodable, write_lines

if TYPE_CHECKING:
    from irscan.project.config import Config
    from irscan.rules import Rule

_MANUAL_INTRODUCTION = """\
# Rules

<!-- Written by scripts/generate-rule-docs from the rules' own texts. Edit those, then run it. -->

`irscan rules` prints this table, and `irscan explain RULE` one section. An `error` was shown or breaks a contract, a
`warning` rests on an assumption that the finding states, and a `note` is advice. The table gives each rule's highest
severity; [adoption.md](adoption.md) shows how to change it.

| Rule | Severity | Finds |
|---|---|---|
"""


def write_rule_list(rules: "Collection[Rule]", config: "Config", stream: TextIO) -> None:
    width = max((len(rule.id) for rule in rules), default=0)

    def row(rule: "Rule") -> Line:
        severity = config.severities.get(rule.id, rule.severity)
        state, style = (severity, SEVERITY_STYLES[severity]) if config.enables(rule.id) else ("off", "dim")
        return [(f"{rule.id:{width}}  ", "bold"), (f"{state:7}  ", style), (rule.summary, "")]

    write_lines(map(row, rules), stream)


def write_explanation(rule: "Rule", stream: TextIO) -> None:
    page = "".join(encodable(printable(line.expandtabs(4)), stream) + "\n" for line in _page(rule, 1).splitlines())
    if not stream.isatty():
        stream.write(page)
        return
    from rich.console import Console
    from rich.markdown import Markdown

    Console(file=stream).print(Markdown(page, code_theme="ansi_dark", hyperlinks=False))


def manual(rules: "Collection[Rule]") -> str:
    """docs/rules.md."""
    cells = ((rule.id, rule.severity, rule.summary.replace("|", "\\|")) for rule in rules)
    table = "".join(f"| [`{name}`](#{name}) | {severity} | {summary} |\n" for name, severity, summary in cells)
    return "\n".join([_MANUAL_INTRODUCTION + table, *(_page(rule, 2) for rule in rules)])


def _page(rule: "Rule", level: int) -> str:
    body = _with_headings_below(rule.explanation.strip(), level)
    return (
        f"{'#' * level} {rule.id}\n\n{rule.summary.rstrip('.')}. Severity: {rule.severity}.\n\n{body}".rstrip() + "\n"
    )


def _with_headings_below(markdown: str, level: int) -> str:
    """Moves the text's headings so that its highest sit just under a heading of `level`."""
    lines = markdown.splitlines()
    depths: dict[int, int] = {}
    in_code = False
    for index, line in enumerate(lines):
        in_code ^= line.lstrip().startswith("```")
        marks = line.partition(" ")[0]
        if not in_code and set(marks) == {"#"}:
            depths[index] = len(marks)
    for index, depth in depths.items():
        lines[index] = "#" * (level + 1 + depth - min(depths.values())) + lines[index][depth:]
    return "\n".join(lines)
