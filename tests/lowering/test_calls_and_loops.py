"""A defect is found however control reaches it, by the full scan and by the restrict rules alone."""

import pytest
from scanning import alarms, scan_file
from toolbox import compile_hip

PRELUDE = """#include "gpu.h"
#define EXCHANGE { float x = s[0]; __syncthreads(); if (!threadIdx.x) s[0] = v; __syncthreads(); return x + s[0]; }
#define KERNEL(...) __global__ void BLOCK(256) kernel(float* out, int n, ##__VA_ARGS__)
#define TILE __shared__ float tile[256]; const unsigned t = threadIdx.x; tile[t] = out[t]; __syncthreads();
__device__ float publish(float* QUALIFIER s, float v) EXCHANGE
__device__ float ignore(float* s, float v) { return v; }
"""
METHODS = """
struct Base { __device__ virtual float other(float* s, float v) { return s[threadIdx.x] = v; }
              __device__ virtual float run(float* s, float v) { return v; } };
struct Derived : Base { __device__ float run(float* s, float v) override { return publish(s, v); } };
"""
WAYS = {
    "virtual call": METHODS
    + """__device__ float use(Base& base, float* s, float v) { return base.run(s, v); }
    KERNEL() { TILE Derived object; out[t] = use(object, tile, out[300]); }""",
    "object from another kernel": METHODS
    + """__global__ void BLOCK(1) make(Derived* object) { Derived made; __builtin_memcpy(object, &made, 8); }
    KERNEL(Base* base) { TILE out[t] = base->run(tile, out[300]); }""",
    "function pointer": """__device__ float apply(float (*f)(float*, float), float* s, float v) { return f(s, v); }
    KERNEL() { TILE out[t] = apply(ignore, tile, 1) + apply(publish, tile, out[300]); }""",
    "chosen pointer": "KERNEL() { TILE out[t] = (n ? ignore : publish)(tile, out[300]); }",
    "table of pointers": """__device__ float (*table[2])(float*, float) = {ignore, publish};
    KERNEL() { TILE out[t] = table[n](tile, out[300]); }""",
    "variadic helper": """__device__ float pass(int count, ...) {
        __builtin_va_list list, copy;
        __builtin_va_start(list, count);
        const int skipped = __builtin_va_arg(list, int);
        __builtin_va_copy(copy, list);
        float* s = __builtin_va_arg(copy, float*);
        return publish(s, __builtin_va_arg(copy, double)) + skipped;
    }
    KERNEL() { TILE out[t] = pass(3, n, tile, out[300]); }""",
    "pointer as an integer": """__device__ float pass(unsigned long s, float v) { return publish((float*)s, v); }
    KERNEL() { TILE out[t] = pass((unsigned long)(float*)tile, out[300]); }""",
    "pointer in a returned struct": """struct View { float* data; int size; };
    __device__ View view(float* s) { return {s, 256}; }
    __device__ float pass(View v, float x) { return publish(v.data, x); }
    KERNEL() { TILE out[t] = pass(view(tile), out[300]); }""",
    "mutual recursion": """__device__ float even(float* s, int n);
    __device__ float odd(float* s, int n) { return n > 5 ? even(s, n - 1) : publish(s, n); }
    __device__ float even(float* s, int n) { return odd(s, n - 1); }
    KERNEL() { TILE out[t] = even(tile, n); }""",
    "goto into a loop": """KERNEL() { TILE float sum = 0; int i = 0;
        if (n & 1) goto middle;
        for (; i < n; i++) { sum += out[i]; middle: sum += publish(tile, sum); }
        out[t] = sum; }""",
    "case labels in a loop": """KERNEL() { TILE float sum = 0; int rounds = (n + 2) / 3;
        switch (n % 3) { case 0: do { sum += 1;
            case 2: sum += publish(tile, sum); case 1: sum *= 2; } while (--rounds > 0); }
        out[t] = sum; }""",
}


def scan(tmp_path, source, qualifier, **options):
    return scan_file(compile_hip(PRELUDE + source, tmp_path / "k.bc", extra=[f"-DQUALIFIER={qualifier}"]), **options)


@pytest.mark.parametrize("way", WAYS)
def test_the_broken_promise_is_found(tmp_path, way):
    report = scan(tmp_path, WAYS[way], "__restrict__")
    assert [(each.rule, each.function) for each in alarms(report)] == [("noalias-lds", "publish")]
    assert scan_file(tmp_path / "k.bc", select=frozenset(["noalias-lds"])).findings == alarms(report)


@pytest.mark.parametrize("way", WAYS)
def test_its_twin_passes(tmp_path, way):
    report = scan(tmp_path, WAYS[way], "")
    assert (alarms(report), report.inputs[0].status) == ([], "ok")


def test_a_known_object_runs_only_its_own_method(tmp_path):
    source = (
        METHODS
        + """__device__ float use(Base& base, float* s, float v) { return base.run(s, v); }
    KERNEL() { TILE Derived faulty; Base harmless; out[t] = use(harmless, tile, out[300]); }"""
    )
    assert alarms(scan(tmp_path, source, "__restrict__")) == []


def test_a_finding_names_the_instance_that_runs_though_instances_share_a_skeleton(tmp_path):
    source = """__device__ float left(float* s) { s[threadIdx.x] = 1; return s[255 - threadIdx.x]; }
    __device__ float right(float* s) { s[threadIdx.x] = 1; return s[255 - threadIdx.x]; }
    __global__ void BLOCK(256) first(float* out) { __shared__ float a[256]; out[threadIdx.x] = left(a); }
    __global__ void BLOCK(256) second(float* out) { __shared__ float b[256]; out[threadIdx.x] = right(b); }"""
    found = [(each.function, each.location.line, each.kernels) for each in alarms(scan(tmp_path, source, ""))]
    assert found == [("left", 7, ("_Z5firstPf",)), ("right", 8, ("_Z6secondPf",))]


def test_values_may_have_long_names(tmp_path):
    source = (
        "KERNEL() { TILE float longer_than_sixteen_letters = publish(tile, 1); out[t] = longer_than_sixteen_letters; }"
    )
    flags = ["-DQUALIFIER=__restrict__", "-fno-discard-value-names"]
    report = scan_file(compile_hip(PRELUDE + source, tmp_path / "k.bc", extra=flags))
    assert [each.rule for each in alarms(report)] == ["noalias-lds"]
