"""The view of what each barrier separates."""

import pytest
from toolbox import compile_hip, run_cli

KERNELS = """\
#include "gpu.h"
__device__ float mirror(float* t, float v) {
    t[threadIdx.x] = v;
    __syncthreads();
    return t[255 - threadIdx.x];
}
__global__ void BLOCK(256) known(float* o) {
    __shared__ float t[256], own[256];
    own[threadIdx.x] = mirror(t, o[threadIdx.x]);
    __syncthreads();
    o[threadIdx.x] = own[threadIdx.x];
    __syncthreads();
    o[256 + threadIdx.x] = o[255 - threadIdx.x];
}
__global__ void BLOCK(256) by_data(float* o, const int* to) {
    __shared__ float t[256];
    t[to[threadIdx.x]] = 1;
    __syncthreads();
    o[threadIdx.x] = t[to[256 + threadIdx.x]];
}
"""


@pytest.fixture(scope="module")
def module(tmp_path_factory):
    return compile_hip(KERNELS, tmp_path_factory.mktemp("barriers") / "k.bc")


def test_each_barrier_has_its_pairs_or_is_said_to_have_none(module):
    assert run_cli("inspect", module, "-k", "known").stdout.count(
        """
  k.hip:4 (from k.hip:9), ends phase 0: separates 1 pair
    write t at k.hip:3 -> read t at k.hip:5
  k.hip:10, ends phase 1: separates none
  k.hip:12, ends phase 2: separates 1 pair
    write argument 1 (global) at k.hip:11 -> read argument 1 (global) at k.hip:13
"""
    )


def test_a_barrier_between_unknown_addresses_is_not_called_needless(module):
    shown = run_cli("inspect", module, "-k", "by_data").stdout
    assert "k.hip:18, ends phase 0: " in shown
    assert "separates none" not in shown
