"""How the block shape that a kernel is judged under is chosen, and what it does to a finding."""

import pytest
from scanning import alarms, only, scan_case, scan_source

RACE = """
__global__ void {attribute} mirror(const float* in, float* out) {{
    __shared__ float line[256];
    line[threadIdx.x] = in[threadIdx.x];
    out[threadIdx.x] = line[255 - threadIdx.x];
}}"""


@pytest.mark.parametrize(
    ("attribute", "sizes"),
    [("BLOCK(256)", ()), ("__launch_bounds__(256)", ()), ("", ()), ("", (("mirr*", (256, 1, 1)),))],
)
def test_a_race_that_no_block_size_avoids_is_an_error(attribute, sizes, tmp_path):
    finding = only(scan_source(tmp_path, RACE.format(attribute=attribute), block_sizes=sizes).findings)
    assert (finding.severity, finding.assumptions, finding.location.line) == ("error", (), 4)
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


ROW_SUM = """
__global__ void kernel(const float* in, float* out) {
    __shared__ float row[128];
    row[threadIdx.x] = in[threadIdx.y * 128 + threadIdx.x];
    __syncthreads();
    out[threadIdx.x] = row[threadIdx.x ^ 1];
}"""


def test_a_kernel_that_is_right_as_one_row_is_taken_to_have_one(tmp_path):
    report = scan_source(tmp_path, ROW_SUM, select="lds-race")
    assert (report.findings, report.inputs[0].kernel_results[0].shapes) == ([], ("128",))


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


def test_a_shape_that_assertions_single_out_is_as_good_as_stated(tmp_path):
    finding = only(alarms(scan_case(tmp_path, "race_plane_3d")))
    assert (finding.severity, finding.details["block_size"]) == ("error", [8, 8, 4])


def severities(tmp_path, body, attribute="", **options):
    source = f"__global__ void {attribute} kernel(float* data) {{ const unsigned t = threadIdx.x; {body} }}"
    return sorted({(each.rule, each.severity) for each in alarms(scan_source(tmp_path, source, **options))})


WAVE_SYNC = '__builtin_amdgcn_fence(__ATOMIC_ACQ_REL, "wavefront"); __builtin_amdgcn_wave_barrier();'
RING = f"extern __shared__ float ring[]; ring[t] = data[t]; {WAVE_SYNC} data[t] = ring[(t + 1) % blockDim.x];"


@pytest.mark.parametrize(("attribute", "severity"), [("", "warning"), ("__launch_bounds__(256)", "error")])
def test_code_that_is_right_as_one_wave_needs_a_sign_of_more(attribute, severity, tmp_path):
    assert severities(tmp_path, RING, attribute) == [("lds-race", severity)]


def test_a_guess_of_one_wave_excuses_nothing(tmp_path):
    body = "__shared__ float total; if (t % 64 == 0) total = data[t]; __syncthreads(); data[t] = total;"
    assert severities(tmp_path, body) == [("lds-race", "warning")]


@pytest.mark.parametrize(
    "body",
    [
        "__shared__ float s[64]; s[t % 64] = data[t]; __syncthreads(); data[t] = s[63 - t % 64];",
        "__shared__ float s[192]; s[t] = data[t]; __syncthreads(); data[t] = s[191 - t];",
        "__shared__ float s[128]; s[t] = data[t]; __syncthreads(); data[t] = s[99 - t];",
        "__shared__ float s[1000]; for (int i = t; i < 1000; i += 100) s[i] = data[i] * t; __syncthreads();"
        "float sum = 0; for (int i = 0; i < 1000; ++i) sum += s[i]; data[1000 + t] = sum;",
        "__shared__ float s[20][20]; const unsigned y = threadIdx.y; s[y][t] = data[y * 20 + t]; __syncthreads();"
        "data[y * 20 + t] = s[19 - t][y];",
    ],
)
def test_a_kernel_that_is_right_at_an_unusual_size_gets_no_finding(body, tmp_path):
    assert severities(tmp_path, body) == []


def test_a_defect_that_an_untried_shape_may_avoid_is_no_error(tmp_path):
    body = """__shared__ float cell[8 * 34]; const unsigned y = threadIdx.y, at = (y + 1) * 34 + t + 1;
    if (y == 0) cell[t + 1] = cell[7 * 34 + t + 1] = 0;
    cell[at] = data[y * 32 + t]; __syncthreads(); data[y * 32 + t] = cell[at + 34] - cell[at - 34];"""
    assert "error" not in dict(severities(tmp_path, body)).values()


def test_code_for_other_sizes_is_checked_under_them_or_left_open(tmp_path):
    source = """__global__ void kernel(float* data) {
        extern __shared__ float s[];
        s[threadIdx.x] = data[threadIdx.x];
        if (blockDim.x == SIZE) data[threadIdx.x] = s[SIZE - 1 - threadIdx.x];
    }"""
    finding = only(alarms(scan_source(tmp_path, source.replace("SIZE", "512"))))
    assert (finding.severity, "512 threads" in finding.assumptions[0]) == ("warning", True)
    report = scan_source(tmp_path, source.replace("SIZE", "333"), select="lds-race")
    assert (report.findings, "no block size" in only(report.inputs[0].undecided).reason) == ([], True)


@pytest.mark.parametrize("attribute", ["__launch_bounds__(256)", ""])
def test_selecting_a_rule_does_not_change_its_findings(attribute, tmp_path):
    body = "__shared__ float s[256]; s[t] = data[t]; if (t == 255) s[t + 1] = 0; __syncthreads(); data[t] = s[t + 1];"
    assert severities(tmp_path, body, attribute) == [("lds-bounds", "error")]
    assert severities(tmp_path, body, attribute, select="lds-bounds") == [("lds-bounds", "error")]
    assert severities(tmp_path, body, attribute, select="lds-uninit") == []


@pytest.mark.parametrize("stride", [48, 128])
def test_the_distance_between_blocks_tells_the_size_where_no_array_does(stride, tmp_path):
    assert severities(tmp_path, f"data[(size_t)blockIdx.x * {stride} + t] += 1;") == []
