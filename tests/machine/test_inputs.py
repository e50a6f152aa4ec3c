"""The labelled assembly, what compilers produce, users' rules, and input that is damaged or saved oddly."""

import random
import re
import subprocess
import sys

import pytest
from assembly import outcome, scan_body, scan_code, write_kernel
from toolbox import CASES, ROOT, require

from irscan.core.errors import IrscanError
from irscan.machine import search, tools
from irscan.machine.targets import arch_in_assembly, code_object_arch

FAULTY = "ds_read_b32 v2, v1; v_mov_b32 v3, v2; s_endpgm"
COMPILED = """
#include "gpu.h"
__device__ __attribute__((noinline)) float helper(const float* p, int n) { return p[n] * p[2 * n]; }
template <int N> __global__ BLOCK(256) void exchange(float* out, const float* in, int n) {
    __shared__ float tile[256];
    float sum = 0;
    for (int i = threadIdx.x; i < n; i += N) sum += in[i] > 0 ? helper(in, i) : in[n - i];
    tile[threadIdx.x] = sum;
    __syncthreads();
    out[threadIdx.x] = tile[255 - threadIdx.x];
}
template __global__ void exchange<256>(float*, const float*, int);
template __global__ void exchange<512>(float*, const float*, int);
"""
RAW_BARRIER = """#include "gpu.h"
__device__ inline void raw_barrier() { asm volatile("s_barrier" ::: "memory"); }
__global__ BLOCK(128) void swap_halves(float* out) {
    __shared__ float tile[128];
    tile[threadIdx.x] = threadIdx.x;
    raw_barrier();
    out[threadIdx.x] = tile[threadIdx.x ^ 64];
}
"""
HAND_OVER = """irscan-patterns 1
rule system-hand-over {
    severity error
    message "the cluster's data needs an invalidate of system scope"
    after wait(id == -3)
    without fence(scope >= system, order == acquire)
    reach load(space == global)
}
rule priority-left-high {
    severity warning
    message "the priority is still raised"
    after instruction "s_setprio" ($0 > 0)
    without instruction "s_setprio" ($0 == 0)
    reach exit
}
rule for-ir-only {
    severity error
    message "no call came first"
    without call "prepare"
    reach exit
}
"""


def compile_to_machine_code(tmp_path, source, arch, *flags):
    (tmp_path / "unit.hip").write_text(source)
    command = [require("clang-22"), "-x", "hip", "-nogpulib", "-nogpuinc", "--cuda-device-only", "-O3", f"-I{CASES}"]
    command += [f"--offload-arch={arch}", "--no-gpu-bundle-output", *flags, "unit.hip", "-o", "-"]
    return subprocess.run(command, cwd=tmp_path, check=True, capture_output=True).stdout


def assembled(tmp_path, body, arch="gfx942"):
    require("clang-22")
    tools.assemble(write_kernel(tmp_path / "kernel.s", body, arch), tmp_path / "kernel.o", "", None)
    return (tmp_path / "kernel.o").read_bytes()


@pytest.mark.parametrize("path", sorted((CASES / "machine").glob("*.s")), ids=lambda path: path.stem)
def test_labelled_case(path):
    header = dict(re.findall(r"^// (expect|accept): (.*)$", path.read_text(), re.MULTILINE))
    found = outcome(scan_code(path))
    if header["expect"] == "none":
        assert found == "cleared"
    else:
        assert f"{header.get('accept', 'error')} {header['expect']}" in found


@pytest.mark.parametrize("arch", ["gfx90a", "gfx950", "gfx1100", "gfx1200", "gfx1250"])
def test_compiled_code_is_cleared_without_a_search(tmp_path, monkeypatch, arch):
    monkeypatch.delattr(search._Search, "run")
    code = compile_to_machine_code(tmp_path, COMPILED, arch, "-c")
    assert code_object_arch(code) == arch
    assert [each.verdict for each in scan_code(code).inputs[0].kernel_results] == ["cleared", "cleared"]


@pytest.mark.parametrize("flag", ["-O0", "-mwavefrontsize64"])
def test_other_modes_of_the_compiler_raise_no_alarm(tmp_path, flag):
    report = scan_code(compile_to_machine_code(tmp_path, COMPILED, "gfx1100", "-c", flag))
    assert (report.findings, report.inputs[0].status, report.inputs[0].kernels) == ([], "ok", 2)


def test_calls_between_the_sections_of_an_unlinked_file_are_followed(tmp_path):
    text = compile_to_machine_code(tmp_path, COMPILED, "gfx942", "-S").decode()
    (tmp_path / "unit.s").write_text(text)
    assert [each.verdict for each in scan_code(tmp_path / "unit.s").inputs[0].kernel_results] == ["cleared", "cleared"]
    (tmp_path / "unit.s").write_text(re.sub(r"s_waitcnt vmcnt\(0\)\n", "\n", text, count=1))
    assert outcome(scan_code(tmp_path / "unit.s")) == "error wait-missing"


def test_a_finding_names_the_source_line_or_else_the_address(tmp_path):
    [placed] = scan_code(compile_to_machine_code(tmp_path, RAW_BARRIER, "gfx942", "-c", "-gline-tables-only")).findings
    assert (placed.severity, placed.location.file, placed.location.line) == ("error", str(tmp_path / "unit.hip"), 6)
    assert [each.location.line for each in placed.related] == [5, 7]
    [bare] = scan_code(compile_to_machine_code(tmp_path, RAW_BARRIER, "gfx942", "-c")).findings
    assert (bare.location.file, bare.function) == (None, "swap_halves")
    assert re.fullmatch("0x[0-9a-f]+: s_barrier", bare.location.ir)


def test_path_rules_run_on_instructions(tmp_path):
    (tmp_path / "own.irp").write_text(HAND_OVER)

    def check(body):
        return outcome(scan_body(tmp_path, f"{body}; s_endpgm", "gfx1250", 32, patterns=(tmp_path / "own.irp",)))

    exchange = "s_barrier_signal -3; s_barrier_wait -3; global_inv scope:SCOPE_{}; global_load_b32 v2, v1, s[4:5]"
    assert [check(exchange.format(scope)) for scope in ("DEV", "SYS")] == ["error system-hand-over", "cleared"]
    raised = (
        "s_cmp_eq_u32 s6, 0; s_cbranch_scc1 1f; s_setprio 2; 1: s_cmp_eq_u32 {}, 0; s_cbranch_scc1 2f; s_setprio 0; 2:"
    )
    assert [check(raised.format(register)) for register in ("s7", "s6")] == ["warning priority-left-high", "cleared"]


def test_patterns_can_change_what_an_instruction_does(tmp_path):
    line = 'for "gfx942" { instruction /s_sleep/ => drain(counter = lgkmcnt, leave = $0) }'
    (tmp_path / "own.irp").write_text(f"irscan-patterns 1\n{line}\n")
    body = FAULTY.replace(";", "; s_sleep 0;", 1)
    assert outcome(scan_body(tmp_path, body)) == "error wait-missing"
    assert outcome(scan_body(tmp_path, body, patterns=(tmp_path / "own.irp",))) == "cleared"


def test_assembly_as_users_save_it(tmp_path):
    text = write_kernel(tmp_path / "kernel.s", FAULTY, "gfx942:xnack-").read_text().replace("v_mov_b32", "COPY")
    (folder := tmp_path / "mes noyaux é").mkdir()
    (folder / "macros.inc").write_text(".macro COPY to, from\nv_mov_b32 \\to, \\from\n.endm\n")
    path = folder / "-odd name.s"
    path.write_bytes(f'.include "macros.inc"\n{text}'.replace("\n", "\r\n").encode())
    [finding] = scan_code(path).findings
    assert (arch_in_assembly(path.read_bytes()), finding.location.file, finding.location.line) == (
        "gfx942:xnack-",
        str(path),
        8,
    )


@pytest.mark.parametrize(
    ("text", "complaint"),
    [
        ("s_endpgm\n", "no .amdgcn_target line"),
        ('.amdgcn_target "amdgcn-amd-amdhsa--gfx942"\ns_bogus 1\n', r"bad\.s:2:1: error: invalid instruction"),
        ('.amdgcn_target "amdgcn-amd-amdhsa--gfx942"\ns_endpgm\n', "code but no kernel"),
        ('.amdgcn_target "amdgcn-amd-amdhsa--gfx9999"\n', "needs a clang that knows it: install"),
    ],
)
def test_bad_assembly_is_refused_with_its_cause(tmp_path, text, complaint):
    (tmp_path / "bad.s").write_text(text)
    with pytest.raises(IrscanError, match=complaint):
        scan_code(tmp_path / "bad.s")


def test_without_a_disassembler_the_error_says_what_to_install(tmp_path, monkeypatch):
    code = assembled(tmp_path, FAULTY)
    monkeypatch.setattr(tools, "_programs", lambda name, toolchain: iter(()))
    with pytest.raises(tools.MissingToolError, match=r"gfx942 needs an llvm-objdump.*apt install"):
        scan_code(code)


def test_an_unchecked_kernel_makes_the_input_incomplete(tmp_path):
    [result] = scan_body(tmp_path, ".long 0xffffffff; s_endpgm").inputs
    assert (result.status, [gap.cause for gap in result.gaps]) == ("incomplete", ["a word of its code does not decode"])


def test_damaged_objects_give_a_report_or_a_message(tmp_path):
    code, chance, refused = assembled(tmp_path, FAULTY), random.Random(3), 0
    for round_number in range(30):
        damaged = bytearray(code[: chance.randrange(len(code))] if round_number < 6 else code)
        for _ in range(12):
            damaged[chance.randrange(len(damaged))] = chance.randrange(256)
        try:
            scan_code(bytes(damaged))
        except IrscanError:
            refused += 1
    assert 6 <= refused < 30


def test_the_benchmark_finds_a_deleted_wait(tmp_path):
    (tmp_path / "unit.co").write_bytes(compile_to_machine_code(tmp_path, COMPILED, "gfx942", "-c"))
    command = [sys.executable, ROOT / "scripts" / "benchmark-machine-code", "waits", tmp_path / "unit.co"]
    assert "2 waits deleted: error" in subprocess.run(command, check=True, capture_output=True, text=True).stdout
