"""Every kernel of a module is checked."""

import gc
from collections import Counter

from scanning import only, scan_source

import irscan.scan.batches
import irscan.scan.module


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


def test_an_overload_is_not_cleared_by_its_namesakes_finding(tmp_path):
    source = """
    __device__ int swap(int* __restrict__ cell) { cell[threadIdx.x] = threadIdx.x; __syncthreads(); return *cell; }
    __device__ int swap(long* __restrict__ cell) { cell[threadIdx.x] = threadIdx.x; __syncthreads(); return *cell; }
    template <class T> __global__ void kernel(int* out) { __shared__ T cell[256]; out[threadIdx.x] = swap(cell); }
    template __global__ void kernel<int>(int*);
    template __global__ void kernel<long>(int*);"""
    report = scan_source(tmp_path, source, select="noalias-lds", effort=0)
    assert [finding.location.line for finding in report.findings] == [1, 2]


def test_one_faulty_instance_among_many_is_found(tmp_path):
    source = """
    template <int N> __global__ void BLOCK(128) kernel(int* out) {
        __shared__ int cell[128];
        cell[threadIdx.x] = N;
        if constexpr (N != 137) __syncthreads();
        out[threadIdx.x] = cell[127 - threadIdx.x];
    }
    """ + "".join(f"template __global__ void kernel<{number}>(int*);\n" for number in range(150))
    report = scan_source(tmp_path, source)
    assert only(report.findings).kernels == ("_Z6kernelILi137EEvPi",)
    assert (report.inputs[0].status, len(report.inputs[0].kernel_results)) == ("ok", 150)


def test_a_note_that_an_error_supersedes_is_left_out_when_selected_alone(tmp_path):
    source = """
    template <bool Shared> __device__ int swap(int* __restrict__ cell) {
        cell[threadIdx.x] = 1;
        __syncthreads();
        return cell[Shared ? 0 : threadIdx.x];
    }
    template <bool Shared> __global__ void kernel(int* out) { __shared__ int cell[1024]; *out = swap<Shared>(cell); }
    template __global__ void kernel<false>(int*);
    template __global__ void kernel<true>(int*);"""
    assert only(scan_source(tmp_path, source, select="noalias-lds,restrict-on-lds").findings).rule == "noalias-lds"
    assert scan_source(tmp_path, source, select="restrict-on-lds").findings == []


def test_what_a_batch_of_kernels_needed_is_freed_once_a_collection_is_due(tmp_path, monkeypatch):
    alive, judge = [], irscan.scan.module.judge_kernel

    def counting(facts, rules):
        alive.append(Counter(type(each).__name__ for each in gc.get_objects()))
        return judge(facts, rules)

    monkeypatch.setattr(irscan.scan.module, "judge_kernel", counting)
    monkeypatch.setattr(irscan.scan.batches, "_MAX_BATCH_KERNELS", 2)
    monkeypatch.setattr("irscan.scan.unit._MAX_STALE_LINES", 0)
    monkeypatch.setattr("irscan.core.python_runtime.OBJECTS_PER_COLLECTION", 0)
    kernel = (
        "__global__ void BLOCK(64) k#(int* out) { __shared__ int s[64]; s[threadIdx.x] = #; *out = s[threadIdx.x]; }"
    )
    gc.collect()
    scan_source(tmp_path, "\n".join(kernel.replace("#", str(number)) for number in range(6)))
    assert len({(each["Module"], each["KernelFacts"], each["Frame"]) for each in alive}) == 1
