"""Barriers as each language and target spells them."""

import pytest
from scanning import alarms, scan_file, scan_other_language
from small_kernels import verdicts
from toolbox import SAMPLES, compile_hip


@pytest.mark.parametrize(
    ("fault", "rule", "line"),
    [
        ("SKIPPED_WAIT", "barrier-unbalanced", "FAULT != NO_SIGNAL"),
        ("PEER_LEAVES", "barrier-unbalanced", "    cluster_arrive();"),
        ("NO_SIGNAL", "barrier-unbalanced", "FAULT != SKIPPED_WAIT"),
        ("NARROW_FENCE", "fence-scope", "    cluster_arrive();"),
        ("UNDRAINED_LOAD", "barrier-unfenced", "workgroup_barrier();"),
        ("WRAPPED_OFFSET", "offset-overflow", "block * kSlotBytes"),
        ("EMPTY_BODY", "kernel-stub", "KERNEL void"),
    ],
)
def test_each_fault_of_the_cluster_gemm(fault, rule, line, tmp_path):
    source = SAMPLES / "cluster_gemm.hip"
    found = alarms(scan_file(compile_hip(source, tmp_path / "gemm.bc", arch="gfx1250", extra=[f"-DFAULT={fault}"])))
    assert {finding.rule for finding in found} == {rule}
    assert line in source.read_text().splitlines()[found[0].location.line - 1]


def test_the_cluster_gemm_itself_is_clean(tmp_path):
    report = scan_file(compile_hip(SAMPLES / "cluster_gemm.hip", tmp_path / "gemm.bc", arch="gfx1250"))
    assert report.findings == []
    # Which accesses of two blocks its cluster barriers order is not followed.
    assert [each.rule for each in report.inputs[0].undecided] == ["global-race"]


CUDA = """
#define t __nvvm_read_ptx_sreg_tid_x()
__attribute__((global)) void kernel(int* out) {{
    __attribute__((shared)) int cell[128];
    if (t < 64) {{ cell[t] = out[t]; {producer}; }} else {{ {consumer}; out[t] = cell[t - 64]; }}
}}"""


ARRIVE, SYNC = 'asm volatile("bar.arrive 1, 128;")', 'asm volatile("bar.sync 1, 128;")'


OPENCL = """
__attribute__((reqd_work_group_size(16, 8, 1))) kernel void turn(global int* data) {{
    local int cell[128];
    cell[mad24((int)get_local_id(1), {pitch}, (int)get_local_id(0))] = data[get_local_linear_id()];
    barrier({flags});
    data[get_local_linear_id()] = cell[127 - get_local_linear_id()];
}}"""


@pytest.mark.parametrize(
    ("producer", "consumer", "rules"),
    [
        (ARRIVE, SYNC, set()),
        ("", SYNC, {"barrier-unbalanced"}),
        (ARRIVE, "", {"barrier-unbalanced"}),
        ("", "", {"lds-race"}),
    ],
)
def test_nvptx_arrive_and_wait(producer, consumer, rules, tmp_path):
    flags = ["--cuda-device-only", "--offload-arch=sm_80", "-nocudainc", "-nocudalib"]
    text = CUDA.format(producer=producer, consumer=consumer)
    assert scan_other_language(tmp_path, "k.cu", text, *flags, block_sizes=(("*", (128, 1, 1)),)) == rules


@pytest.mark.parametrize(
    ("pitch", "flags", "rules"),
    [
        (16, "CLK_LOCAL_MEM_FENCE", set()),
        (16, "CLK_GLOBAL_MEM_FENCE", {"barrier-unfenced"}),
        (17, "CLK_LOCAL_MEM_FENCE", {"lds-bounds", "lds-uninit"}),
    ],
)
def test_opencl(pitch, flags, rules, tmp_path):
    target = ["-cl-std=CL2.0", "--target=amdgcn-amd-amdhsa", "-mcpu=gfx90a", "-nogpulib"]
    assert scan_other_language(tmp_path, "k.cl", OPENCL.format(pitch=pitch, flags=flags), *target) == rules


@pytest.mark.parametrize(("arch", "is_known"), [("gfx1310", True), ("gfx1400", False), ("sm_200", False)])
def test_an_unknown_target_is_reported(arch, is_known):
    _, reasons = verdicts("store i32 %t, ptr addrspace(3) %own\n ret void", "lds-bounds", arch)
    assert [arch in reason for reason in reasons] == ([] if is_known else [True])
