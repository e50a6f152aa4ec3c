"""Which loops run round by round, and that a summary round keeps their defects."""

import pytest
from hosts import scan_launched
from scanning import alarms

TILES = """
__global__ void kernel(float* data, int tiles) {
    __shared__ float tile[256];
    float sum = 0;
    for (int i = 0; i < tiles; ++i) {
        tile[threadIdx.x] = data[i * 256 + threadIdx.x];
        __syncthreads();
        sum += tile[255 - threadIdx.x];
        BARRIER
    }
    data[threadIdx.x] = sum;
}
void run(float* data) { kernel<<<1, 256>>>(data, COUNT); }
"""


@pytest.mark.parametrize("count", [2, 16, 100, 900])
@pytest.mark.parametrize(
    ("barrier", "expected"),
    [
        ("__syncthreads();", []),
        ("", [("error", "lds-race")]),
        ("if (i != tiles - 2) __syncthreads();", [("error", "lds-race")]),
        ("if (i != tiles - 1) __syncthreads();", []),
    ],
)
def test_a_loop_over_a_constant_of_the_host(tmp_path, count, barrier, expected):
    report = scan_launched(tmp_path, TILES.replace("BARRIER", barrier).replace("COUNT", str(count)))
    assert [(each.severity, each.rule) for each in alarms(report)] == expected
    assert not report.inputs[0].undecided


@pytest.mark.parametrize(
    ("barrier", "errors", "undecided"),
    [("__syncthreads();", 0, 0), ("", 1, 0), ("if (i != tiles - 2) __syncthreads();", 0, 1)],
)
def test_a_loop_too_long_to_run(tmp_path, barrier, errors, undecided):
    report = scan_launched(tmp_path, TILES.replace("BARRIER", barrier).replace("COUNT", "1000000"))
    assert (len(alarms(report)), len(report.inputs[0].undecided)) == (errors, undecided)
