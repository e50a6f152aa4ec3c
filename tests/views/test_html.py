"""The HTML report, opened in headless Chromium."""

import io
import json
import re
import shutil

import pytest
from playwright.sync_api import expect, sync_playwright
from toolbox import CASES, MISCOMPILES, SAMPLES, compile_hip, require, run_cli

from irscan.core.findings import Finding, InputResult, Location, Report
from irscan.core.options import ScanOptions
from irscan.llvm.reader import read_ir
from irscan.scan.module import scan_module
from irscan.views import pictures
from irscan.views.model import IllustratedReport
from irscan.views.render import render

SAMPLE_NAMES = ("reduce.bc", "matmul_race.bc", "transpose_banks.bc")
MARKUP = '</script><script>document.title="ran"</script><img src=x><!-- [bold]'
RACY = """
template <int N> __global__ void BLOCK(128) racy(float* out) {
    __shared__ float tile[128];
    tile[threadIdx.x] = N;
    out[threadIdx.x] = tile[127 - threadIdx.x];
}
"""


@pytest.fixture(scope="module")
def browser():
    with sync_playwright() as playwright:
        chromium = playwright.chromium.launch(executable_path=require("chromium"))
        yield chromium
        chromium.close()


@pytest.fixture
def visit(browser):
    """Opens a report. The test fails if the page logs anything, or asks for anything but its own file."""
    context, complaints = browser.new_context(offline=True), []

    def open_report(path, fragment=""):
        page = context.new_page()
        page.on("console", lambda message: complaints.append(message.text))
        page.on("pageerror", lambda error: complaints.append(error.stack))
        page.on("request", lambda asked: asked.url.startswith(path.as_uri()) or complaints.append(asked.url))
        page.goto(path.as_uri() + fragment)
        return page

    yield open_report
    context.close()
    assert complaints == []


def write_html(path, *args, code=1):
    done = run_cli(args[0], "--format", "html", "-o", path, *args[1:])
    assert (done.returncode, done.stderr) == (code, "")
    return path


def save(report, path):
    stream = io.StringIO()
    render(report, "html", stream)
    path.write_text(stream.getvalue())
    return path


def embedded(path):
    return json.loads(re.search(r'id="data">(.*?)</script>', path.read_text())[1])


@pytest.fixture(scope="module")
def samples_report(tmp_path_factory):
    inputs = ["--no-progress", *(SAMPLES / "ir" / name for name in SAMPLE_NAMES)]
    return write_html(tmp_path_factory.mktemp("html") / "samples.html", "check", *inputs)


def test_findings_can_be_filtered_and_opened(visit, samples_report):
    page = visit(samples_report)
    entries, detail = page.locator(".entry"), page.locator("#detail")
    expect(entries.nth(2)).to_be_attached()
    total = entries.count()
    page.get_by_label("severity").select_option("note")
    expect(entries).to_have_text([re.compile("bank-conflict")])
    page.get_by_label("severity").select_option("")
    page.get_by_role("searchbox").fill("NORMALISE double")
    expect(entries).to_have_text([re.compile("noalias-lds")])
    page.get_by_role("searchbox").fill("nothing like this")
    expect(detail).to_have_text("No finding matches the filters.")
    page.get_by_role("searchbox").fill("")
    expect(entries).to_have_count(total)

    entries.filter(has_text="noalias-lds").click()
    expect(detail.locator("h2")).to_contain_text("parameter partials of block_sum")
    write = detail.locator(".step-block", has_text="writes bytes")
    expect(write.locator(".source .here")).to_contain_text("partials[tid] = value;")
    expect(write.locator(".ir .here")).to_contain_text("store ")
    expect(detail.locator(".graph .row.barrier")).to_have_count(2)
    expect(detail.locator(".graph .row.barrier.marked")).to_contain_text("reduce.hip:11")
    assert detail.locator(".edge-marked").count() >= 1
    expect(detail.locator(".use")).to_have_count(10)
    expect(detail.locator("path.flagged")).to_have_count(1)

    # The address names the finding, so it can be sent to someone.
    linked = visit(samples_report, "#" + page.url.partition("#")[2])
    expect(linked.locator("#detail h2")).to_contain_text("block_sum")
    linked.locator("#detail dd a").click()
    expect(linked.locator("tr.phase")).to_have_count(10)
    linked.get_by_role("link", name="Coverage").click()
    expect(linked.locator("tbody tr")).to_have_count(len(SAMPLE_NAMES))


def test_a_bank_conflict_has_a_heat_map_before_and_after_padding(visit, samples_report):
    page = visit(samples_report)
    page.get_by_label("rule").select_option("bank-conflict")
    expect(page.locator(".heat")).to_have_count(2)
    before, after = page.locator(".heat").all()
    expect(before).to_contain_text("32-way conflict")
    expect(before.locator(".heat4")).to_have_count(8)
    expect(after).to_contain_text("With 4 bytes after every 128 no conflict")
    expect(after.locator(".heat1")).to_have_count(256)


def test_a_note_has_its_picture_after_a_cached_run(tmp_path):
    arguments = ["--no-progress", "--cache-dir", tmp_path / "cache", SAMPLES / "ir" / "transpose_banks.bc"]
    run_cli("check", *arguments)
    [note] = embedded(write_html(tmp_path / "report.html", "check", *arguments, code=0))["findings"]
    assert note["view"] == 0


def test_a_miscompile_has_its_accesses_per_phase(visit, tmp_path):
    source = MISCOMPILES / "lost_scan_steps.hip"
    before = compile_hip(source, tmp_path / "before.bc", clang="clang-23")
    after = compile_hip(source, tmp_path / "after.bc", clang="clang-23", stage="optimized")
    report = write_html(tmp_path / "diff.html", "diff", "--toolchain", require("clang-23"), before, after)
    phases = embedded(report)["findings"][0]["details"]["phases"]
    changed = sum(each["before"][kind] != each["after"][kind] for each in phases for kind in ("reads", "writes"))
    assert changed > 0
    expect(visit(report).locator("text.changed")).to_have_count(changed)


def test_inspect_leads_from_the_table_to_a_kernel_and_its_ir(visit, tmp_path):
    page = visit(write_html(tmp_path / "all.html", "inspect", SAMPLES / "ir" / "reduce.bc", code=0))
    page.get_by_role("searchbox").fill("double")
    expect(page.locator("tbody tr")).to_have_text([re.compile("normalise_rows<double>.*2,048.*1 error")])
    page.get_by_role("link", name="normalise_rows<double>").click()
    listing = page.locator(".listing")
    expect(listing).to_contain_text("A1: write scratch 0..2047")
    expect(listing).not_to_contain_text("fadd")
    page.get_by_label("instructions").select_option("all instructions")
    expect(listing).to_contain_text("fadd")
    page.get_by_label("access", exact=True).select_option(index=1)
    expect(page.locator(".lanes tbody td").nth(1)).to_have_text("10240")


def test_markup_in_names_paths_and_source_stays_text(visit, tmp_path):
    source = (
        '#include "gpu.h"' + RACY.replace("= N;", f"= N; // {MARKUP}") + "template __global__ void racy<1>(float*);"
    )
    module = compile_hip(source, tmp_path / "<b>[bold] é.ll")
    name = MARKUP.replace('"', "'")
    module.write_text(re.sub(r"([@$])_Z4racyILi1EEvPf\b", rf'\1"{name}"', module.read_text()))
    checked = visit(write_html(tmp_path / "check.html", "check", module))
    inspected = visit(write_html(tmp_path / "inspect.html", "inspect", module, "-k", "1", code=0))
    for page in (checked, inspected):
        for text in (MARKUP, name, "<b>[bold] é.hip"):
            expect(page.locator("main")).to_contain_text(text)
        assert page.title().startswith("irscan: ")
        assert page.evaluate("[document.scripts.length, document.images.length]") == [2, 0]


def test_a_thousand_kernels_stay_usable(visit, tmp_path):
    instances = "".join(f"template __global__ void racy<{number}>(float*);\n" for number in range(1000))
    module = compile_hip(f'#include "gpu.h"{RACY}{instances}', tmp_path / "many.bc")
    report = write_html(tmp_path / "many.html", "inspect", module, code=0)
    assert report.stat().st_size < 500_000
    page = visit(report)
    rows = page.locator("tbody tr")
    expect(page.locator("#headline")).to_contain_text("the rules were not run")
    expect(rows).to_have_count(300)
    page.get_by_role("button", name="Show more (700 left)").click()
    expect(rows).to_have_count(600)
    page.get_by_role("searchbox").fill("<999>")
    expect(rows).to_have_text([re.compile("racy<999>.*not checked")])


def test_thousands_of_findings_are_built_a_page_at_a_time(visit, tmp_path):
    findings = [
        Finding("lds-race", "error", "f", f"race {n}.", Location("gone.hip", n + 1), kernels=(f"kernel_{n}",))
        for n in range(3000)
    ]
    report = Report(findings, [InputResult("cut.bc", "error", error="not bitcode")])
    page = visit(save(report, tmp_path / "many.html"))
    expect(page.locator(".entry")).to_have_count(200)
    page.get_by_role("searchbox").fill("kernel_2999")
    expect(page.locator("#detail")).to_contain_text(re.compile("race 2999.*The source file was not found"))
    page.get_by_role("link", name="Coverage").click()
    expect(page.locator("tbody")).to_contain_text("not bitcode")


def test_a_kernels_page_lists_what_its_barriers_separate(visit, tmp_path):
    page = visit(write_html(tmp_path / "k.html", "inspect", SAMPLES / "ir" / "reduce_fixed.bc", "-k", "1", code=0))
    expect(page.locator("main")).to_contain_text(re.compile(r"would race without each.*write scratch .* read scratch"))


def test_a_clean_report_says_so(visit, tmp_path):
    page = visit(write_html(tmp_path / "clean.html", "check", SAMPLES / "ir" / "reduce_fixed.bc", code=0))
    expect(page.locator("#detail")).to_have_text("There are no findings.")


def test_source_that_has_changed_since_the_compile_is_not_quoted(tmp_path):
    source = shutil.copy(CASES / "restrict_broadcast.bad.hip", tmp_path / "edited.hip")
    module = compile_hip(source, tmp_path / "edited.bc")
    source.write_text("// edited\n" + source.read_text())
    data = embedded(write_html(tmp_path / "report.html", "check", module))
    assert all(data["places"][step["place"]]["stale"] for step in data["findings"][0]["steps"])


def test_the_cache_neither_loses_pictures_nor_leaks_them_into_json(tmp_path):
    command = ["check", SAMPLES / "ir" / "reduce.bc", "--cache-dir", tmp_path / "cache"]
    plain = run_cli(*command, "--format", "json").stdout
    fresh, cached = (write_html(tmp_path / name, *command) for name in ("fresh.html", "cached.html"))
    assert len(embedded(fresh)["views"]) == 1
    assert fresh.read_text() == cached.read_text()
    assert run_cli(*command, "--format", "json").stdout == plain


def test_pictures_are_bounded(tmp_path):
    count = pictures._MAX_KERNELS + 3
    kernels = (RACY.replace("racy", f"racy{n}") + f"template __global__ void racy{n}<1>(float*);" for n in range(count))
    text = compile_hip('#include "gpu.h"' + "".join(kernels), tmp_path / "many.ll").read_text()
    report = scan_module(text, "many.ll", ScanOptions())
    views = pictures.draw_findings(text, "many.ll", ScanOptions(), (), report)
    assert len({finding.kernels for finding in report.findings}) == count
    assert len(views) == pictures._MAX_KERNELS


def test_pictures_run_no_rule_and_mark_the_call_that_is_meant(tmp_path, monkeypatch):
    source = """#include "gpu.h"
    __device__ float share(float* slot, float v) { if (threadIdx.x == 0) *slot = v; __syncthreads(); return *slot; }
    __global__ void BLOCK(128) k(float* o) {
        __shared__ float slot;
        float sum = share(&slot, o[300]);
        __syncthreads();
        sum += share(&slot, o[301]);
        o[threadIdx.x] = sum + share(&slot, o[302]);
    }"""
    text = compile_hip(source, tmp_path / "k.ll").read_text()
    report = scan_module(text, "k.ll", ScanOptions(select=frozenset({"lds-race"})))
    monkeypatch.setattr(pictures, "catalog", lambda _: {})
    [view] = pictures.draw_findings(text, "k.ll", ScanOptions(), (), report)
    rows = [
        (number, index, row["kind"])
        for number, node in enumerate(view["graph"]["nodes"])
        for index, row in enumerate(node["rows"])
    ]
    reads, writes = ([row[:2] for row in rows if row[2] == kind] for kind in ("read", "write"))
    [mark] = view["marks"]
    assert mark["rows"][:4] == [writes[2], reads[1], None, writes[2]]


def test_a_picture_that_fails_costs_no_finding(visit, tmp_path, monkeypatch):
    monkeypatch.setattr(pictures, "kernel_view", lambda *_, **__: 1 // 0)
    text = read_ir((SAMPLES / "ir" / "reduce.bc").read_bytes(), None)
    report = scan_module(text, "reduce.bc", ScanOptions())
    views = pictures.draw_findings(text, "reduce.bc", ScanOptions(), (), report)
    shown = IllustratedReport(**vars(report), views=[("reduce.bc", view) for view in views])
    detail = visit(save(shown, tmp_path / "report.html")).locator("#detail")
    expect(detail).to_contain_text(re.compile("block_sum.*could not be made.*ZeroDivisionError"))
