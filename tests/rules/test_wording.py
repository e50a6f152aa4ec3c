"""What findings say, where they point, and how severe they are."""

import pytest
from scanning import alarms, only, scan_case, scan_source


@pytest.mark.parametrize(
    ("name", "severity", "words"),
    [
        ("divergent_early_return", "warning", "does not hang"),
        ("divergent_trip_count", "error", "goes on without it"),
        ("offset_slot_bytes", "warning", "wraps at blockIdx.x = 16,384"),
        ("offset_row_stride", "note", "reaches 2,147,483,648"),
        ("unfenced_direct_load", "error", "another counter"),
        ("bounds_halo", "error", "thread 255"),
    ],
)
def test_severity_and_wording(name, severity, words, tmp_path):
    finding = scan_case(tmp_path, name).findings[0]
    assert finding.severity == severity
    assert words in " ".join([finding.message, *finding.assumptions, *(each.message for each in finding.related)])


def test_a_path_names_each_branch(tmp_path):
    finding = only(alarms(scan_case(tmp_path, "unbalanced_zero_trips", arch="gfx1250", debug="-g")))
    assert "`tiles` = 0" in finding.message
    assert [(step.location.line, step.message) for step in finding.path] == [(18, "control takes the false branch")]


def test_a_finding_inside_an_atomic_of_the_runtime_points_at_its_caller(tmp_path):
    source = """
    __device__ float unsafeAtomicAdd(float* p, float v) { return __atomic_fetch_add(p, v, __ATOMIC_RELAXED); }
    __global__ void BLOCK(64) kernel(float* data) {
        __shared__ float total;
        *data = unsafeAtomicAdd(&total, 1);
    }"""
    assert only(alarms(scan_source(tmp_path, source))).location.line == 4
