"""What findings say, where they point, and how severe they are."""

import subprocess

import pytest
from scanning import alarms, only, scan_file, scan_source
from toolbox import CASES, SAMPLES, compile_hip, require

RACE = """
__global__ void {attribute} mirror(const float* in, float* out) {{
    __shared__ float line[256];
    line[threadIdx.x] = in[threadIdx.x];
    out[threadIdx.x] = line[255 - threadIdx.x];
}}"""


def scan_case(tmp_path, name, **compiling):
    return scan_file(compile_hip(CASES / f"{name}.bad.hip", tmp_path / "case.bc", **compiling))


def told(finding):
    return {(each.location.line, each.message) for each in finding.related}


def test_noalias_lds_tells_the_whole_story(tmp_path):
    source = """
    template <class T> __device__ T publish(int unused, T* __restrict__ slot, T value) {
        const T before = *slot;
        __syncthreads();
        if (threadIdx.x == 0) *slot = value;
        __syncthreads();
        return before + *slot;
    }
    template <class T> __global__ void kernel(T* data) {
        __shared__ T word;
        word = 0;
        __syncthreads();
        data[threadIdx.x] = publish(0, &word, data[0]);
    }
    template __global__ void kernel(int*);
    template __global__ void kernel(double*);"""
    finding = only(scan_source(tmp_path, source, debug="-g").findings)
    assert (finding.rule, finding.severity, finding.function, finding.location.line) == (
        "noalias-lds",
        "error",
        "publish",
        1,
    )
    assert "parameter `slot` of `publish` points into LDS (`word`)" in finding.message
    assert len(finding.kernels) == 2
    assert {
        (12, "`kernel` passes `word` here"),
        (5, "this barrier lies between"),
        (6, "this load may be forwarded from line 2, before the barrier"),
    } <= told(finding)


def test_a_store_that_looks_dead_is_named(tmp_path):
    finding = only(alarms(scan_case(tmp_path, "restrict_tree_sum")))
    assert any("this store may be dropped" in each.message for each in finding.related)


def test_a_struct_passed_in_pieces_does_not_shift_the_parameter(tmp_path):
    source = """
    struct Pair { float re, im, weight; };
    __device__ float swap(Pair p, float* __restrict__ cell) { cell[threadIdx.x] = p.re; __syncthreads(); return *cell; }
    __global__ void BLOCK(128) kernel(float* out, Pair p) {
        __shared__ float cell[128];
        out[threadIdx.x] = swap(p, cell);
    }"""
    details = only(alarms(scan_source(tmp_path, source))).details
    assert (details["parameter_index"], details["parameter_count"]) == (1, 2)


def test_private_use_is_a_note_and_unknown_use_an_error(tmp_path):
    source = """
    __device__ int keep(int* __restrict__ cell, int at) { cell[INDEX] = at; __syncthreads(); return cell[INDEX]; }
    __global__ void BLOCK(128) kernel(int* data) {
        __shared__ int cell[512];
        data[threadIdx.x] = keep(cell, data[threadIdx.x]);
    }"""
    for index, rule in (("threadIdx.x*4+(at&3)", "restrict-on-lds"), ("at", "noalias-lds")):
        report = scan_source(tmp_path, source, select="noalias-lds,restrict-on-lds", extra=[f"-DINDEX={index}"])
        assert only(report.findings).rule == rule


def test_optimized_ir_is_read_through_its_alias_scopes(tmp_path):
    report = scan_case(tmp_path, "restrict_select_buffer", stage="optimized")
    finding = only(alarms(report))
    assert (report.inputs[0].optimized, finding.rule, finding.function, finding.location.line) == (
        True,
        "noalias-lds",
        "mirror",
        6,
    )


def test_scopes_of_one_inlined_call_are_compared(tmp_path):
    report = scan_case(tmp_path, "overlap_interior", stage="optimized")
    assert only(alarms(report)).rule == "noalias-overlap"


@pytest.mark.parametrize(
    ("attribute", "sizes", "severity"),
    [
        ("BLOCK(256)", (), "error"),
        ("__launch_bounds__(256)", (), "warning"),
        ("", (), "warning"),
        ("", (("mirr*", (256, 1, 1)),), "error"),
    ],
)
def test_a_race_on_an_assumed_block_size_is_a_warning(attribute, sizes, severity, tmp_path):
    finding = only(scan_source(tmp_path, RACE.format(attribute=attribute), block_sizes=sizes).findings)
    assert (finding.severity, bool(finding.assumptions), finding.location.line) == (severity, severity == "warning", 4)
    writer, reader = finding.details["threads"]
    assert (writer + reader, finding.details["bytes"]) == (255, [4 * writer, 4 * writer + 3])
    assert "before line 4" in finding.remedy


def test_the_shape_of_a_block_is_guessed_from_its_arrays(tmp_path):
    source = """
    __global__ void __launch_bounds__(64) turn(float* data) {
        __shared__ float tile[16][4];
        tile[threadIdx.y][threadIdx.x] = data[threadIdx.y * 4 + threadIdx.x];
        __syncthreads();
        data[threadIdx.y * 4 + threadIdx.x] = tile[15 - threadIdx.y][3 - threadIdx.x];
    }"""
    report = scan_source(tmp_path, source)
    assert (report.findings, report.inputs[0].undecided) == ([], [])


def test_addresses_that_depend_on_data_are_counted(tmp_path):
    source = """
    __global__ void BLOCK(128) scatter(int* data) {
        __shared__ int cell[128];
        cell[data[threadIdx.x]] = threadIdx.x;
        __syncthreads();
        data[threadIdx.x] = cell[threadIdx.x];
    }"""
    report = scan_source(tmp_path, source)
    result = report.inputs[0]
    assert (report.findings, result.lds_accesses_decided, result.lds_accesses) == ([], 1, 2)
    assert {question.rule for question in result.undecided} == {"lds-race", "lds-bounds", "lds-uninit"}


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
    assert (report.findings, report.inputs[0].undecided) == ([], [])


def test_a_path_names_each_branch(tmp_path):
    finding = only(alarms(scan_case(tmp_path, "unbalanced_zero_trips", arch="gfx1250", debug="-g")))
    assert "`tiles` = 0" in finding.message
    assert [(step.location.line, step.message) for step in finding.path] == [(18, "control takes the false branch")]


def test_instances_over_the_budget_are_counted_but_never_hide_restrict(tmp_path):
    source = """
    __device__ int swap(int* __restrict__ cell, int at) { cell[threadIdx.x] = at; __syncthreads(); return cell[at]; }
    template <int N> __global__ void BLOCK(128) kernel(int* out) {
        __shared__ int cell[128];
        out[threadIdx.x] = swap(cell, N == 3 ? 0 : threadIdx.x);
    }
    template <int N> __global__ void plain(int* out) { out[threadIdx.x] = N; }
    template __global__ void kernel<1>(int*); template __global__ void kernel<3>(int*);
    template __global__ void plain<1>(int*); template __global__ void plain<2>(int*);"""
    report = scan_source(tmp_path, source, effort=0)
    result = report.inputs[0]
    assert (result.status, result.kernels, result.kernels_skipped) == ("incomplete", 4, 1)
    assert only(report.findings).rule == "noalias-lds"
    assert scan_source(tmp_path, source, effort=None).inputs[0].status == "ok"


def test_tiny_loops_in_deeply_nested_helpers_leave_addresses_known(tmp_path):
    source = """
    struct Index {
        int at[3];
        __device__ Index(const int* from, const int* to) { for (int* p = at; from != to;) *p++ = *from++; }
    };
    template <int N> __device__ int deep(int t) { if constexpr (N == 0) return t; else return deep<N - 1>(t); }
    __device__ int pick(int i) {
        const int order[2] = {2, 0};
        long both;
        __builtin_memcpy(&both, order, 8);
        return i ? both >> 32 : both;
    }
    __global__ void BLOCK(128) kernel(int* out) {
        __shared__ int cell[128];
        const int parts[3] = {0, 0, deep<30>(threadIdx.x)};
        const Index index(parts, parts + 3);
        cell[index.at[pick(0)]] = threadIdx.x;
        out[threadIdx.x] = cell[127 - index.at[pick(0)]];
    }"""
    assert only(scan_source(tmp_path, source).findings).rule == "lds-race"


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


def scan_other_language(tmp_path, name, text, *flags, **options):
    (tmp_path / name).write_text(text)
    command = [require("clang-22"), *flags, "-w", "-O3", "-Xclang", "-disable-llvm-passes", "-emit-llvm", "-c"]
    subprocess.run([*command, name, "-o", "unit.bc"], cwd=tmp_path, check=True)
    return {finding.rule for finding in alarms(scan_file(tmp_path / "unit.bc", **options))}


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


def test_an_overload_is_not_cleared_by_its_namesakes_finding(tmp_path):
    source = """
    __device__ int swap(int* __restrict__ cell) { cell[threadIdx.x] = threadIdx.x; __syncthreads(); return *cell; }
    __device__ int swap(long* __restrict__ cell) { cell[threadIdx.x] = threadIdx.x; __syncthreads(); return *cell; }
    template <class T> __global__ void kernel(int* out) { __shared__ T cell[256]; out[threadIdx.x] = swap(cell); }
    template __global__ void kernel<int>(int*);
    template __global__ void kernel<long>(int*);"""
    report = scan_source(tmp_path, source, select="noalias-lds", effort=0)
    assert [finding.location.line for finding in report.findings] == [1, 2]


def test_variants_of_a_giant_kernel_are_checked_for_the_price_of_one(tmp_path, monkeypatch):
    monkeypatch.setattr("irscan.schedule._BATCH_LINES", 2000)
    source = """
    template <int N> __device__ int step(int x) { return x * N + (x >> 1) + (x >> 2) + (x >> 3) + (x >> 4); }
    template <int From, int Count> __device__ int steps(int x) {
        if constexpr (Count == 1) return step<From>(x);
        else return steps<From, Count / 2>(steps<From + Count / 2, Count / 2>(x));
    }
    template <int From, int Variant> __global__ void kernel(int* out) { out[threadIdx.x] = steps<From, 256>(Variant); }
    template __global__ void kernel<0, 0>(int*); template __global__ void kernel<5000, 0>(int*);
    template __global__ void kernel<0, 1>(int*); template __global__ void kernel<0, 2>(int*);"""
    result = scan_source(tmp_path, source, effort=1).inputs[0]
    assert (result.kernels, result.kernels_skipped) == (4, 1)


GRID = """
__global__ void BLOCK(128) kernel(int* data) {
    __shared__ int last;
    const unsigned blocks = *(const unsigned*)__builtin_amdgcn_implicitarg_ptr();
    if (CONDITION) last = threadIdx.x;
    __syncthreads();
    if (CONDITION) data[threadIdx.x] = last;
}"""


@pytest.mark.parametrize(
    ("condition", "inputs"),
    [("blocks < 8", "gridDim.x = 1"), ("blockIdx.x == 5 && blocks != 9", "blockIdx.x = 5, gridDim.x = 6")],
)
def test_a_witness_names_a_grid_that_can_be_launched(condition, inputs, tmp_path):
    assert inputs in only(alarms(scan_source(tmp_path, GRID.replace("CONDITION", condition)))).message


@pytest.mark.parametrize("condition", ["blocks == 0", "blockIdx.x >= blocks"])
def test_no_block_lies_outside_the_grid(condition, tmp_path):
    report = scan_source(tmp_path, GRID.replace("CONDITION", condition))
    assert (alarms(report), report.inputs[0].undecided) == ([], [])


ROW_SUM = """
__global__ void kernel(const float* in, float* out) {
    __shared__ float row[128];
    row[threadIdx.x] = in[threadIdx.y * 128 + threadIdx.x];
    __syncthreads();
    out[threadIdx.x] = row[threadIdx.x ^ 1];
}"""


def test_stores_that_collide_under_a_guessed_shape_of_several_axes_are_undecided(tmp_path):
    report = scan_source(tmp_path, ROW_SUM, select="lds-race")
    assert report.findings == []
    assert "--block-size" in only(report.inputs[0].undecided).reason


@pytest.mark.parametrize(("shape", "severities"), [((128, 1, 1), []), ((128, 2, 1), ["error"])])
def test_a_given_shape_settles_the_collision(shape, severities, tmp_path):
    report = scan_source(tmp_path, ROW_SUM, select="lds-race", block_sizes=(("*", shape),))
    assert ([each.severity for each in report.findings], report.inputs[0].undecided) == (severities, [])


def test_stores_that_collide_in_every_shape_of_the_stated_size_are_a_warning(tmp_path):
    source = ROW_SUM.replace("void", "void BLOCK(256)")
    assert only(scan_source(tmp_path, source, select="lds-race").findings).severity == "warning"


def test_stores_that_collide_within_a_row_do_not_speak_against_the_shape(tmp_path):
    source = """
    __global__ void kernel(const float* in, float* out) {
        __shared__ float last[32];
        last[threadIdx.y] = in[threadIdx.y * 32 + threadIdx.x];
        __syncthreads();
        *out = last[0];
    }"""
    assert only(scan_source(tmp_path, source, select="lds-race").findings).severity == "warning"


def test_a_test_for_the_edge_of_the_image_does_not_excuse_a_shape_larger_than_the_tile(tmp_path):
    source = """
    __global__ void kernel(const float* in, float* out, unsigned width) {
        __shared__ float tile[8][8];
        if (threadIdx.x < width) tile[threadIdx.y][threadIdx.x] = in[threadIdx.y * width + threadIdx.x];
        if (threadIdx.x < width) out[threadIdx.y * width + threadIdx.x] = tile[threadIdx.x][threadIdx.y];
    }"""
    assert only(scan_source(tmp_path, source, select="lds-race").findings).details["block_size"] == [8, 8, 1]


def test_one_statement_races_once(tmp_path):
    source = """
    __global__ void BLOCK(256) kernel(float* data) {
        __shared__ char line[256];
        line[threadIdx.x] = data[threadIdx.x];
        data[threadIdx.x] = line[threadIdx.x ^ 64] + line[threadIdx.x ^ 128];
    }"""
    assert " reads it with no barrier" in only(alarms(scan_source(tmp_path, source))).message


@pytest.mark.parametrize(
    ("watch", "severity"),
    [
        ("atomicAdd(&marks[0], 1) == 7", "error"),
        ("__scoped_atomic_exchange_n(&marks[to], 1, __ATOMIC_RELAXED, __MEMORY_SCOPE_DEVICE) == 0", "warning"),
    ],
)
def test_the_fences_of_a_barrier_show_a_hand_over_by_ticket_but_not_by_mark(watch, severity, tmp_path):
    source = """
    __global__ void BLOCK(128) kernel(int* value, int* marks, int* out, int to) {
        value[blockIdx.x * 128 + threadIdx.x] = 1;
        __syncthreads();
        if (threadIdx.x == 0 && WATCH) *out = value[to];
    }"""
    assert {each.severity for each in alarms(scan_source(tmp_path, source.replace("WATCH", watch)))} == {severity}


def test_a_first_read_that_data_allows_is_a_warning_if_the_array_is_filled_later(tmp_path):
    source = """
    __global__ void BLOCK(128) kernel(int* data) {
        __shared__ int previous[128];
        for (int row = 0; row < 4; ++row) {
            if (data[row * 128 + threadIdx.x] < 0) data[row * 128 + threadIdx.x] = previous[threadIdx.x];
            __syncthreads();
            previous[threadIdx.x] = row;
        }
    }"""
    finding = only(alarms(scan_source(tmp_path, source)))
    assert (finding.rule, finding.severity) == ("lds-uninit", "warning")


def test_a_shape_that_assertions_single_out_is_named_as_such(tmp_path):
    finding = only(alarms(scan_case(tmp_path, "race_plane_3d")))
    assert "8x8x4 threads per block (which its assertions allow" in only(finding.assumptions)


def test_a_finding_inside_an_atomic_of_the_runtime_points_at_its_caller(tmp_path):
    source = """
    __device__ float unsafeAtomicAdd(float* p, float v) { return __atomic_fetch_add(p, v, __ATOMIC_RELAXED); }
    __global__ void BLOCK(64) kernel(float* data) {
        __shared__ float total;
        *data = unsafeAtomicAdd(&total, 1);
    }"""
    assert only(alarms(scan_source(tmp_path, source))).location.line == 4
