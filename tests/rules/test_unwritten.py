"""Reads of unwritten LDS, and where the value goes."""

import pytest
from outcomes import outcomes
from scanning import scan_other_language

HEAD = """__global__ void BLOCK(128) NAME(const int* in, int* out, int n, bool flag) {
    __shared__ int s[1024], r[128];
    const int t = threadIdx.x, g = blockIdx.x * 128 + t;"""
PRELUDE = """
#define SYNC __syncthreads();
#define HALF s[t] = in[g]; SYNC
#define TAIL if (g < n) s[t] = in[g]; SYNC
#define FILL(end) for (int i = t; i < end; i += 128) s[i] = in[i]; SYNC
#define DOWN(v, gap) __builtin_amdgcn_ds_bpermute((t + gap) * 4, v)
#define TREE(test) for (int h = 64; h > 0; h /= 2) { if (t < h && (test)) s[t] += s[t + h]; SYNC }
#define FOLD(test) TREE(test) if (t == 0) out[g] = s[0];
struct Quad { int a, b, c, d; };
"""
STORES = {
    "s[t] += in[g]; SYNC out[g] = s[127 - t];": "error",
    "s[in[g] & 255] += 1; SYNC out[g] = s[t];": "warning",
    "int v = s[t]; s[t] = 1; out[g] = v;": "error",
    "HALF out[g] = s[127 - t];": "cleared",
    "HALF if (g < n) out[g] = s[t + 1];": "error",
    "HALF if (t < n) out[g] = s[t + 1];": "undecided",
    "HALF ((Quad*)out)[g] = ((Quad*)s)[t % 64];": "error",
    "if (flag) s[t] = in[g]; SYNC out[g] = s[127 - t];": "warning",
    "if (flag) s[t] = in[g]; SYNC if (flag) out[g] = s[127 - t];": "cleared",
    "if (n > 0) s[t] = 1; SYNC if (int(n - 32u) > 0) out[g] = s[t ^ 1];": "cleared",
    "if (flag) s[t] = 1; else s[127 - t] = 2; SYNC out[g] = s[t ^ 1];": "cleared",
    "if (in[g] > 0) s[t] = 1; SYNC out[g] = s[t];": "warning",
    "if (in[g] == n) s[0] = t; SYNC out[g] = s[0];": "undecided",
    "for (int i = 0; i < n; ++i) s[t] = in[i]; SYNC out[g] = s[t ^ 1];": "undecided",
    "s[n + t] = in[g]; SYNC out[g] = s[n + 127 - t];": "cleared",
}
RAGGED_BLOCKS = {
    "TAIL FOLD(true)": "error",
    "TAIL FOLD(g + h < n)": "undecided",
    "if (g >= n) return; HALF FOLD(g + h < n)": "cleared",
    "if (g >= n) return; HALF FOLD(true)": "error",
    "s[t] = 0; TAIL FOLD(true)": "cleared",
    "TAIL if (g < n && t > 0) out[g] = s[t - 1];": "cleared",
    "TAIL if (g + 1 < n && t < 127) out[g] = s[t + 1];": "cleared",
    "TAIL if (g < n && t < 127) out[g] = s[t + 1];": "error",
    "TAIL int v = s[t]; if (g < n) out[g] = v;": "undecided",
    "if (t < n) s[t] = in[t]; SYNC if (t < n) out[g] = s[t / 2];": "cleared",
    "if (t < n) s[t] = in[t]; SYNC FOLD(true)": "warning",
}
FILLING_LOOPS = {
    "FILL(n) for (int i = t; i < n; i += 128) out[i] = s[i];": "cleared",
    "FILL(n) for (int i = 0; i < n; ++i) out[g] += s[i];": "cleared",
    "FILL(n) if (t < n) out[g] = s[n - 1 - t];": "cleared",
    "if (t < n) s[t] = 1; SYNC for (int i = 0; i < n && i < 128; ++i) out[g] += s[i];": "cleared",
    "if (t < n) s[t] = 1; SYNC for (int i = 0; i < n; ++i) out[g] += s[i];": "undecided",
    "FILL(n) for (int i = 0; i <= n; ++i) out[g] += s[i];": "undecided",
    "FILL(n) for (int i = t; i <= n; i += 128) out[i] = s[i];": "undecided",
    "FILL(n) if (n > 200) out[g] = s[n];": "undecided",
    "for (int i = t; i < n; i += 128) { s[i] = 1; if (flag) break; } SYNC if (n > 0) *out = s[n - 1];": "undecided",
    "for (int i = t; i < n; i += 129) s[i] = 1; SYNC if (t < n) out[g] = s[n - 1 - t];": "undecided",
}
USES = {
    "HALF int v = s[t + 1]; if (t < 127) out[g] = v;": "cleared",
    "HALF r[t] = s[t + 1]; SYNC if (t < 127) out[g] = r[t];": "cleared",
    "HALF r[t] = s[t + 1]; SYNC if (t == 0) out[g] = r[127];": "error",
    "HALF r[t] = s[t + 1]; r[t] = 0; SYNC out[g] = r[127];": "cleared",
    "HALF r[t] = s[t + 1]; SYNC out[g] = r[in[g]];": "warning",
    "HALF int v = in[g]; if (s[t + 1] > v) v = 0; if (t < 127) out[g] = v;": "cleared",
    "HALF int v = in[g]; if (s[t + 1] > v) v = 0; out[g] = v;": "error",
    "HALF if (s[t + 1] > 0) out[g] = 1;": "error",
    "HALF int v = in[s[t + 1]]; if (t == 0) out[g] = v;": "error",
    "HALF int a[2]; for (int i = 0; i < 2; ++i) a[i] = s[t + i]; out[g] = a[0];": "cleared",
    "HALF int a[2]; for (int i = 0; i < 2; ++i) a[i] = s[t + i]; out[g] = a[1];": "error",
    "HALF int v = s[t + 1]; v += DOWN(v, 2); if (t == 124) out[g] = v;": "cleared",
    "HALF int v = s[t + 1]; v += DOWN(v, 2); if (t == 125) out[g] = v;": "error",
    "HALF int v = s[t + 1]; v += DOWN(v, n); if (t == 64) out[g] = v;": "warning",
    "HALF int v = s[t + 1]; v += DOWN(v, n); if (t == 63) out[g] = v;": "cleared",
}


@pytest.mark.parametrize("clang", ["clang-22", "clang-23"])
@pytest.mark.parametrize(
    "expected", [STORES, RAGGED_BLOCKS, FILLING_LOOPS, USES], ids=["stores", "ragged", "loops", "uses"]
)
def test_outcomes(expected, clang, tmp_path):
    assert outcomes(tmp_path, "lds-uninit", HEAD, expected, PRELUDE, clang=clang) == expected


@pytest.mark.parametrize(
    ("shuffle", "rules"),
    [
        ("down_i32(~0u, v, 3, 31)", set()),
        ("down_i32(~0u, v, 4, 31)", {"lds-uninit"}),
        ("down_i32(~0u, v, 4, 0x1c1f)", set()),
        ("up_i32(~0u, v, 4, 0)", set()),
        ("bfly_i32(~0u, v, 4, 31)", {"lds-uninit"}),
        ("idx_i32(~0u, v, 5, 31)", {"lds-uninit"}),
    ],
)
def test_ptx_shuffles_carry_a_value_only_to_the_lanes_that_ask(shuffle, rules, tmp_path):
    source = f"""
    __attribute__((global)) void kernel(int* out) {{
        __attribute__((shared)) int slots[32];
        const int t = __nvvm_read_ptx_sreg_tid_x();
        if (t < 4) slots[t] = out[t + 1];
        __syncthreads();
        int v = slots[t];
        v = __nvvm_shfl_sync_{shuffle};
        if (t == 0) *out = v;
    }}"""
    flags = [
        "-x",
        "cuda",
        "--cuda-device-only",
        "--offload-arch=sm_80",
        "-nocudainc",
        "-nocudalib",
        "--cuda-feature=+ptx70",
    ]
    assert scan_other_language(tmp_path, "k.cu", source, *flags, block_sizes=(("*", (32, 1, 1)),)) == rules
