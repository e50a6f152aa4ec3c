"""One thread that signals or waits for its block, and threads that end before a barrier."""

import pytest
from outcomes import outcomes

HEAD = """__global__ void BLOCK(128) NAME(int* data, int* flag, int* out, const int* in, int n) {
    __shared__ int s[128];
    const int t = threadIdx.x, b = blockIdx.x, g = b * 128 + t;"""
PRELUDE = """
#define SYNC __syncthreads();
#define FENCE __threadfence();
#define PEEK(p) __scoped_atomic_load_n(p, __ATOMIC_RELAXED, __MEMORY_SCOPE_DEVICE)
#define WAIT if (t == 0) while (PEEK(flag) < b) {}
#define RAISE if (t == 0) atomicAdd(flag, 1);
#define COPY data[g + 128] = data[g] + 1;
"""
SIGNALS = {
    "WAIT SYNC FENCE COPY FENCE SYNC RAISE": "cleared",
    "WAIT SYNC FENCE COPY FENCE RAISE": "error",
    "WAIT FENCE COPY FENCE SYNC RAISE": "error",
    "WAIT SYNC FENCE COPY SYNC if (t == 0) FENCE RAISE": "cleared",
    "WAIT SYNC FENCE COPY if (t == 0) FENCE SYNC RAISE": "error",
    "WAIT SYNC FENCE COPY if (n > 3) FENCE SYNC RAISE": "undecided",
    "WAIT SYNC FENCE COPY FENCE if (n > 3) SYNC RAISE": "error",
    "WAIT SYNC FENCE if (t == 0) COPY FENCE RAISE": "cleared",
    "WAIT SYNC FENCE if (t < 32) COPY FENCE RAISE": "cleared",
    "WAIT SYNC FENCE if (t < 64) COPY FENCE RAISE": "warning",
    "WAIT SYNC FENCE COPY FENCE if (t % 64 == 0) atomicAdd(flag, 1);": "cleared",
    "if (t == 0) while (*flag < b) FENCE SYNC FENCE COPY FENCE if (t == 0) ++*flag;": "error",
    "if (t == 0) while (*flag < b) FENCE SYNC FENCE COPY FENCE SYNC if (t == 0) ++*flag;": "cleared",
    "data[g] = in[g]; FENCE RAISE": "warning",
    "data[g] = in[g]; FENCE SYNC RAISE": "cleared",
    "data[g] = in[g]; RAISE": "cleared",
}
EXITS = {
    "if (g >= n) return; s[t] = in[g]; SYNC out[g] = s[t];": "note",
    "if (g >= n) return; s[t] = in[g]; SYNC if (t > 0) out[g] = s[t - 1];": "note",
    "if (g >= n) return; s[t] = in[g]; SYNC if (g + 1 < n && t < 127) out[g] = s[t + 1];": "note",
    "if (g >= n) return; s[t] = in[g]; SYNC out[g] = s[127 - t];": "warning",
    "if (g >= n) return; data[g] = in[g]; SYNC out[g] = data[b * 128 + 127 - t];": "warning",
    "s[t] = 0; SYNC if (g >= n) return; s[t] = in[g]; SYNC out[g] = s[127 - t];": "note",
    "s[t] = in[g]; if (t >= 64) return; SYNC out[g] = s[t + 64];": "warning",
    "s[t] = in[g]; SYNC if (t >= 64) return; s[t] += s[t + 64]; SYNC out[g] = s[63 - t];": "note",
    "if (t >= 64) return; s[t] = in[g]; SYNC out[g] = s[t + 64];": "warning",
    "if (t < 64) { s[t] = in[g]; SYNC out[g] = s[63 - t]; } else out[g] = 0;": "note",
    "if (t < 64) { s[t] = in[g]; SYNC } else out[g] = s[t - 64];": "error",
    "if (t % 64 >= 50) return; s[t / 64 * 50 + t % 64] = in[g]; SYNC out[g] = s[t / 2];": "note",
    "if (t < 64) SYNC out[g] = 1;": "error",
    "if (t < 64) SYNC if (n == 77) out[g] = 1;": "error",
    "if (b < n) SYNC out[g] = 1;": "cleared",
}


@pytest.mark.parametrize("clang", ["clang-22", "clang-23"])
@pytest.mark.parametrize(
    ("rule", "expected"), [("fence-scope", SIGNALS), ("barrier-divergent", EXITS)], ids=["signals", "exits"]
)
def test_outcomes(rule, expected, clang, tmp_path):
    assert outcomes(tmp_path, rule, HEAD, expected, PRELUDE, clang=clang) == expected


def test_stores_by_64_threads_lie_in_two_waves_of_32(tmp_path):
    expected = {"WAIT SYNC FENCE if (t < 64) COPY FENCE RAISE": "error"}
    assert outcomes(tmp_path, "fence-scope", HEAD, expected, PRELUDE, arch="gfx1100") == expected
