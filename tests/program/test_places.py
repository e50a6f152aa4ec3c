"""A finding stands in the code that must change. In these kernels `//!` marks each line that must have one."""

import pytest
from scanning import alarms, scan_source

from irscan.core.sources import is_system_header

ACCESSORS = """
__device__ float get(const float* p, int i) { return p[i]; }
__device__ void put(float* p, int i, float v) { p[i] = v; }
__device__ void add(float* p, int i, float v) { p[i] += v; }
__device__ float get_twice(const float* p, int i) { return get(p, i) * 2; }
#define KERNEL(name) __global__ void BLOCK(256) name(float* o)
#define T threadIdx.x
"""
PLACED = {
    "two callers of an accessor": """
        KERNEL(a) { __shared__ float t[256];
            t[T] = o[T];
            o[T] = get(t, 255 - T); //!
        }
        KERNEL(b) { __shared__ float t[256];
            put(t, T, o[T]);
            o[T] = get_twice(t, T ^ 128); //!
        }""",
    "an update of one place by all threads": """
        KERNEL(a) { __shared__ float t[256];
            t[T] = 0; __syncthreads();
            add(t, T % 64, o[T]); //!
            __syncthreads(); o[T] = t[T];
        }""",
    "a helper that lacks a barrier, for all its callers": """
        __device__ float mirror(float* t, int me, float v) {
            t[me] = v;
            return t[255 - me]; //!
        }
        KERNEL(a) { __shared__ float t[256]; o[T] = mirror(t, T, o[T]); }
        KERNEL(b) { __shared__ float t[256]; o[T] = mirror(t, T, o[T]) + 1; }""",
    "a helper that is called again with no barrier between": """
        __device__ float share(float* slot, float v) {
            if (T == 0) *slot = v;
            __syncthreads();
            return *slot;
        }
        KERNEL(twice) { __shared__ float slot;
            float first = share(&slot, o[300]);
            o[T] = first + share(&slot, o[301]); //!
        }
        KERNEL(looped) { __shared__ float slot;
            _Pragma("nounroll") for (int k = 0; k < 100; ++k)
                o[k * 256 + T] = share(&slot, o[90000 + k]); //!
        }""",
    "a helper's own loop": """
        __device__ void rounds(float* t, float* o) {
            for (int k = 0; k < 100; ++k) {
                t[T] = o[k * 256 + T]; //!
                __syncthreads();
                o[k * 256 + T] = t[255 - T];
            }
        }
        KERNEL(a) { __shared__ float t[256]; rounds(t, o); }""",
    "a helper's barrier under its callers' conditions": """
        __device__ float total(float* t, float v) { t[T] = v; __syncthreads(); return t[T]; }
        KERNEL(a) { __shared__ float t[256];
            if (T < 64)
                o[T] = total(t, o[T]); //!
            o[256 + T] = 0; __syncthreads();
        }
        KERNEL(b) { __shared__ float t[256];
            if (T >= 128)
                o[T] = total(t, 1); //!
            o[256 + T] = 0; __syncthreads();
        }""",
    "an overrun through an accessor": """
        KERNEL(a) { __shared__ float t[128];
            put(t, T, o[T]); //!
            o[T] = 0;
        }""",
    "a read through an accessor of what nobody wrote": """
        KERNEL(a) { __shared__ float t[512];
            t[T] = o[T]; __syncthreads();
            o[T] = get(t, T + 256); //!
        }""",
}


@pytest.mark.parametrize("name", PLACED)
def test_placement(tmp_path, name):
    source = (ACCESSORS + PLACED[name]).lstrip("\n")
    marked = [number for number, line in enumerate(source.split("\n"), 1) if line.endswith("//!")]
    found = alarms(scan_source(tmp_path, source))
    assert [finding.location.line for finding in found] == marked
    for finding in found:
        assert finding.access in (None, *(related.location for related in finding.related))


def test_a_call_in_a_loop_is_found_in_optimized_ir(tmp_path):
    source = ACCESSORS + PLACED["a helper that is called again with no barrier between"]
    found = alarms(scan_source(tmp_path, source, stage="optimized", select="lds-race"))
    assert [finding.function for finding in found] == ["twice", "looped"]


def test_each_kernel_that_gives_a_helper_too_small_an_array_has_its_own_finding(tmp_path):
    source = """
        __device__ void fill(float* t) { t[threadIdx.x] = 0; }
        __global__ void BLOCK(256) a() { __shared__ float t[128]; fill(t); }
        __global__ void BLOCK(256) b() { __shared__ float t[128]; fill(t); }"""
    found = alarms(scan_source(tmp_path, source))
    assert [(each.function, each.counterpart.function) for each in found] == [("fill", "a"), ("fill", "b")]


def test_an_access_in_a_system_header_belongs_to_its_caller(tmp_path):
    header = tmp_path / "site-packages" / "lib.h"
    header.parent.mkdir()
    header.write_text("__device__ void fill(float* t) { for (int k = 0; k < 2; ++k) t[threadIdx.x + k * 256] = 0; }")
    source = f'#include "{header}"\n__global__ void BLOCK(256) a() {{ __shared__ float t[256]; fill(t); }}'
    [found] = alarms(scan_source(tmp_path, source))
    assert (found.function, found.access.function) == ("a", "fill")


@pytest.mark.parametrize(
    "file, is_system",
    [
        ("/usr/include/hip/amd_detail/amd_hip_fp16.h", True),
        ("/opt/rocm-6.4.3/include/rocprim/block/block_scan.hpp", True),
        ("/usr/local/cuda-12.4/include/cuda_fp16.hpp", True),
        ("/home/me/llvm/lib/clang/22/include/__clang_hip_math.h", True),
        ("/opt/rocm-libraries/projects/rocprim/block_scan.hpp", False),
        ("/home/me/usr/include/tile.h", False),
        (None, False),
    ],
)
def test_system_headers(file, is_system):
    assert is_system_header(file) == is_system
