"""What findings on races say, and which inputs they name."""

import pytest
from scanning import alarms, only, scan_source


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
    report = scan_source(tmp_path, GRID.replace("CONDITION", condition), select="lds-race")
    assert (alarms(report), report.inputs[0].undecided) == ([], [])


def test_one_statement_races_once(tmp_path):
    source = """
    __global__ void BLOCK(256) kernel(float* data) {
        __shared__ char line[256];
        line[threadIdx.x] = data[threadIdx.x];
        data[threadIdx.x] = line[threadIdx.x ^ 64] + line[threadIdx.x ^ 128];
    }"""
    assert " reads it with no barrier" in only(alarms(scan_source(tmp_path, source))).message
