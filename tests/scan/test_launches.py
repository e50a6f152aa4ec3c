"""What a kernel's launches in host code do to its verdict."""

import pytest
from cases import Case
from hosts import host_launches, scan_launched
from scanning import alarms, only
from toolbox import CASES

from irscan.core.options import ScanOptions
from irscan.llvm.reader import read_ir
from irscan.scan.module import scan_module

REVERSE = """
__global__ void BOUND reverse(int* data, int n) {
    __shared__ int line[128];
    line[threadIdx.x] = data[threadIdx.x];
    __syncthreads();
    data[threadIdx.x] = line[blockDim.x - 1 - threadIdx.x];
}
int device();
void run(int* data, int n) { HOST }"""

# Right for as long as no thread goes round twice.
ONE_ROUND = """
__global__ void stage(const int* in, int* out, int n) {
    __shared__ int slot[128];
    for (int first = 0; first < n; first += 128) {
        slot[threadIdx.x] = in[first + threadIdx.x];
        __syncthreads();
        out[first + threadIdx.x] = slot[127 - threadIdx.x];
    }
}
void run(const int* in, int* out, int n, int m) { HOST }"""


def reverse(tmp_path, host, bound="", **options):
    return scan_launched(tmp_path, REVERSE.replace("HOST", host).replace("BOUND", bound), **options)


def verdicts(report):
    return sorted({(each.rule, each.severity) for each in alarms(report)})


def shapes(report):
    kernel = only(report.inputs[0].kernel_results)
    return kernel.shape_source, kernel.shapes


@pytest.mark.parametrize("case", [Case(path) for path in sorted((CASES / "launch").iterdir())], ids=str)
def test_labelled_case(case, tmp_path):
    launches = host_launches(case.path) if case.path.suffix == ".hip" else ()
    device = read_ir(case.build(tmp_path / "unit.bc").read_bytes())
    report = scan_module(device, "unit", ScanOptions(), launches)
    # Threads that leave their array may race as well.
    found = [each for each in verdicts(report) if each[0] in case.rules or case.rules != {"lds-bounds"}]
    assert found == [(rule, "error") for rule in sorted(case.rules)]


def test_a_finding_shows_the_launch_that_it_holds_under(tmp_path):
    report = reverse(tmp_path, "reverse<<<1, 128>>>(data, n);\nreverse<<<1, 192>>>(data, n);")
    assert (verdicts(report), shapes(report)) == ([("lds-bounds", "error")], ("launch", ("128", "192")))
    launch = report.findings[0].related[-1]
    assert (launch.message, launch.location.line) == ("launched here with 192 threads per block", 9)


def test_an_unread_launch_counts_beside_a_read_one(tmp_path):
    report = reverse(tmp_path, "reverse<<<1, 64>>>(data, n); reverse<<<1, device()>>>(data, n);")
    assert (verdicts(report), shapes(report)) == ([], ("guess", ("64", "128")))


@pytest.mark.parametrize(
    ("host", "bound", "expected"),
    [
        ("reverse<<<1, 128>>>(data, n);", "__launch_bounds__(64)", [("launch-bounds", "error")]),
        ("reverse<<<1, dim3(64, 32)>>>(data, n);", "", [("launch-bounds", "error")]),
        ("reverse<<<1, 64>>>(data, n);", "BLOCK(128)", [("launch-bounds", "error")]),
        ("reverse<<<1, n > 64 ? 128 : 64>>>(data, n);", "__launch_bounds__(64)", [("launch-bounds", "warning")]),
        ("reverse<<<1, device() > 9 ? 256 : 128>>>(data, n);", "__launch_bounds__(128)", []),
        ("reverse<<<1, device() > 9 ? 256 : 128>>>(data, n);", "", [("lds-bounds", "warning")]),
        ("reverse<<<1, n > 128 ? 256 : 128>>>(data, n);", "", [("lds-bounds", "error")]),
        ("reverse<<<1, 128, 65536>>>(data, n);", "", [("lds-bounds", "error")]),
        ("if (device() >= 65536) reverse<<<1, 128, 65536>>>(data, n);", "", [("lds-bounds", "warning")]),
        ("reverse<<<1, 2048>>>(data, n);", "__launch_bounds__(2048)", []),
    ],
)
def test_launches_against_bounds_and_arrays(host, bound, expected, tmp_path):
    assert verdicts(reverse(tmp_path, host, bound)) == expected


@pytest.mark.parametrize(("arch", "expected"), [("gfx942", []), ("gfx1100", [("lds-bounds", "error")])])
def test_a_launch_for_the_other_wave_size_is_left_out(arch, expected, tmp_path):
    host = "const int wave = device(); if (wave == 32) reverse<<<1, 256>>>(data, n); else reverse<<<1, 128>>>(data, n);"
    assert verdicts(reverse(tmp_path, host, arch=arch)) == expected


@pytest.mark.parametrize(
    ("host", "severities"),
    [
        ("stage<<<1, 128>>>(in, out, n);", ["error"]),
        ("stage<<<1, 128>>>(in, out, 256);", ["error"]),
        ("stage<<<1, 128>>>(in, out, 128);", []),
        ("if (n <= 128) stage<<<1, 128>>>(in, out, n);", []),
        ("if (n * m <= 128) stage<<<1, 128>>>(in, out, n);", ["warning"]),
        ("if (n / m == 256) stage<<<1, 128>>>(in, out, n);", ["error"]),
        ("stage<<<1, n>>>(in, out, n);", []),
    ],
)
def test_no_error_needs_arguments_that_the_host_rules_out(host, severities, tmp_path):
    report = scan_launched(tmp_path, ONE_ROUND.replace("HOST", host))
    assert [each.severity for each in alarms(report)] == severities


def test_a_race_at_every_computed_size_is_an_error(tmp_path):
    source = """
    __global__ void rotate(int* data, int n) {
        extern __shared__ int ring[];
        ring[threadIdx.x] = data[threadIdx.x];
        __syncthreads();
        ring[threadIdx.x] = ring[(threadIdx.x + 1) % n] * data[n];
        __syncthreads();
        data[threadIdx.x] = ring[n - 1 - threadIdx.x];
    }
    void run(int* data, int n) { rotate<<<1, n, n * sizeof(int)>>>(data, n); }"""
    assert verdicts(scan_launched(tmp_path, source)) == [("lds-race", "error")]


def test_an_option_that_names_the_kernel_outranks_the_host_and_a_default_does_not(tmp_path):
    host = "reverse<<<1, 64>>>(data, n);"
    assert shapes(reverse(tmp_path, host, block_sizes=(("rev*", (96, 1, 1)),))) == ("option", ("96",))
    assert shapes(reverse(tmp_path, host, block_sizes=(("*", (96, 1, 1)),))) == ("launch", ("64",))


def test_an_option_above_the_bound_is_reported_and_not_used(tmp_path):
    report = reverse(tmp_path, "", "__launch_bounds__(128)", block_sizes=(("rev*", (256, 1, 1)),))
    assert (verdicts(report), shapes(report)) == ([], ("guess", ("128",)))
    assert only(report.notices) == "--block-size 256 is not used for `reverse`, which runs with at most 128 threads"


def test_a_default_size_that_a_guessed_kernel_cannot_use_is_reported(tmp_path):
    report = reverse(tmp_path, "", "__launch_bounds__(128)", block_sizes=(("*", (256, 1, 1)),))
    assert only(report.notices) == "--block-size 256 is not used for kernels whose launch bounds do not allow it"


LAST_BLOCK = """
__global__ void edge(int* data, int n) {
    __shared__ int line[128];
    const unsigned blocks = *(const unsigned __attribute__((address_space(4)))*)__builtin_amdgcn_implicitarg_ptr();
    const int count = blockIdx.x == blocks - 1 ? n - blockIdx.x * 64 : 64;
    line[threadIdx.x] = data[threadIdx.x];
    if (count <= 64) __syncthreads();
    data[threadIdx.x] = line[127 - threadIdx.x];
}
void run(int* data, int n) { edge<<<(n + 63) / 64, 128>>>(data, n); }"""


def test_no_error_needs_a_grid_that_is_too_small_for_its_arguments(tmp_path):
    finding = only(alarms(scan_launched(tmp_path, LAST_BLOCK, select=frozenset(["lds-race"]))))
    assert "the host can compute this grid from these arguments" in finding.assumptions


def test_a_loop_over_a_large_constant_argument_shows_its_race_with_no_further_input(tmp_path):
    finding = only(alarms(scan_launched(tmp_path, ONE_ROUND.replace("HOST", "stage<<<1, 128>>>(in, out, 1 << 20);"))))
    assert (finding.severity, finding.details["inputs"]) == ("error", {})


def test_a_field_of_an_argument_keeps_to_its_range(tmp_path):
    source = ONE_ROUND.replace("int* out, int n) {", "int* out, Sizes sizes) { const int n = sizes.n;", 1)
    host = "if (n <= 128) stage<<<1, 128>>>(in, out, {m, n});"
    assert alarms(scan_launched(tmp_path, "struct Sizes { int m, n; };" + source.replace("HOST", host))) == []


@pytest.mark.parametrize(("size", "severities", "is_open"), [(256, ["warning"], False), (333, [], True)])
def test_code_that_the_first_example_leaves_out_is_not_cleared(size, severities, is_open, tmp_path):
    source = f"""
    __global__ void mirror(int* data, int n) {{
        extern __shared__ int line[];
        line[threadIdx.x] = data[threadIdx.x];
        if (n == {size}) data[threadIdx.x] = line[n - 1 - threadIdx.x];
    }}
    void run(int* data, int n) {{ mirror<<<1, n, n * sizeof(int)>>>(data, n); }}"""
    report = scan_launched(tmp_path, source, select=frozenset(["lds-race"]))
    assert ([each.severity for each in alarms(report)], bool(report.inputs[0].undecided)) == (severities, is_open)


RAGGED = """
__global__ void flip(const int* in, int* out, int n, int limit) {
    __shared__ int tile[96];
    const int i = blockIdx.x * 96 + threadIdx.x;
    if (i < n) tile[threadIdx.x] = in[i];
    __syncthreads();
    if (i < limit) out[i] = tile[READ];
}
int other(int);
int another(int);
void run(const int* in, int* out, int n, int m, long wide) { HOST }"""


def flip(tmp_path, read, host):
    report = scan_launched(tmp_path, RAGGED.replace("READ", read).replace("HOST", host))
    return [(each.severity, each.rule) for each in alarms(report)]


@pytest.mark.parametrize(
    ("before", "size", "is_ragged"),
    [
        ("", "n", True),
        ("if (n % 96 != 0) return;", "n", False),
        ("if (n % 192) __builtin_abort();", "n", False),
        ("if (n % 3 || (n & 31)) return;", "n", False),
        ("if (wide % 96) return;", "wide", False),
        ("", "(n + 95) / 96 * 96", False),
        ("if (n % 32) return;", "n", True),
        ("if (m % 96) return;", "n", True),
        ("if (n % 96 == 0) return;", "n", True),
        ("if (m && n % 96) return;", "n", True),
    ],
)
def test_a_size_that_the_host_makes_a_multiple_leaves_no_ragged_block(tmp_path, before, size, is_ragged):
    host = f"{before} const int size = {size}; flip<<<(size + 95) / 96, 96>>>(in, out, size, size);"
    assert flip(tmp_path, "95 - threadIdx.x", host) == ([("error", "lds-uninit")] if is_ragged else [])


@pytest.mark.parametrize(
    ("before", "sizes", "are_equal"),
    [
        ("", "n, n", True),
        ("if (n != m) return;", "n, m", True),
        ("const int k = other(n);", "k, k", True),
        ("", "n, m", False),
        ("if (n == m) return;", "n, m", False),
        ("", "other(n), another(n)", False),
        ("", "other(n), other(n)", False),
        ("const int k = other(0) ? n : m;", "n, k", False),
    ],
)
def test_arguments_that_the_host_keeps_equal_are_equal_in_the_kernel(tmp_path, before, sizes, are_equal):
    host = f"{before} flip<<<(n + 95) / 96, 96>>>(in, out, {sizes});"
    assert flip(tmp_path, "threadIdx.x", host) == ([] if are_equal else [("error", "lds-uninit")])
