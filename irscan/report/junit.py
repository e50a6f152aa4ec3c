"""JUnit XML, which most CI servers can display: one test case for each finding and one for each input."""

from typing import TextIO
from xml.etree.ElementTree import Element, SubElement, indent, tostring

from irscan.core.findings import Finding, InputResult, Report
from irscan.core.sources import Sources
from irscan.core.wording import describe, printable
from irscan.report import summary
from irscan.report.presentation import DEFAULT, Presentation
from irscan.report.problems import Problem, uncleared_problems


def write(report: Report, stream: TextIO, presentation: Presentation = DEFAULT) -> None:
    sources = Sources()
    root = Element("testsuites", name="irscan")
    suite = SubElement(root, "testsuite", name="irscan")
    suite.extend([_finding_case(finding, sources) for finding in report.findings])
    suite.extend([_input_case(result, presentation) for result in report.inputs])
    suite.extend([_kernel_case(problem, sources) for problem in uncleared_problems(report, presentation)])
    totals = {"tests": "testcase", "failures": "*/failure", "errors": "*/error"}
    for attribute, pattern in totals.items():
        for element in (root, suite):
            element.set(attribute, str(len(suite.findall(pattern))))
    suite.set("skipped", str(len(suite.findall("*/skipped"))))
    SubElement(suite, "system-out").text = "\n".join(
        map(printable, [summary.headline(report), *summary.full_remarks(report)])
    )
    indent(root)
    # ASCII with character references is right whatever the stream's encoding.
    stream.write(f'<?xml version="1.0" encoding="UTF-8"?>\n{tostring(root, "us-ascii").decode()}\n')


def _finding_case(finding: Finding, sources: Sources) -> Element:
    where = finding.location
    name = " ".join(part for part in (sources.place(where, finding.input), finding.function, finding.subject) if part)
    case = Element("testcase", classname=printable(f"irscan.{finding.rule}"), name=printable(name))
    if where.file:
        case.set("file", printable(sources.name(where, finding.input)))
        case.set("line", str(where.line))
    if finding.severity == "note":
        details = SubElement(case, "system-out")  # Advice should not turn a dashboard red.
    else:
        details = SubElement(case, "failure", type=finding.severity, message=printable(finding.message))
    details.text = "\n".join(describe(finding, sources))
    return case


def _input_case(result: InputResult, presentation: Presentation) -> Element:
    case = Element("testcase", classname="irscan.inputs", name=printable(result.path))
    if problem := summary.input_problem(result):
        is_allowed = result.status == "incomplete" and presentation.allow_incomplete
        SubElement(case, "skipped" if is_allowed else "error", message=problem)
    return case


def _kernel_case(problem: Problem, sources: Sources) -> Element:
    name = f"{sources.place(problem.location, problem.input)} {problem.location.function}"
    case = Element("testcase", classname="irscan.require-cleared", name=printable(name))
    SubElement(case, "failure", type=problem.severity, message=printable(problem.text))
    return case
