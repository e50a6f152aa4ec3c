"""Hand-overs by flag, and reads of unwritten LDS."""

import pytest
from scanning import alarms, only, scan_source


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
