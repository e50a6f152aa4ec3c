"""A suggested padding is applied to the source, which must then show the degree that was predicted."""

import pytest
from scanning import only, scan_source

# AT maps a byte offset through the padding.
TEMPLATE = """
#define AT(type, bytes) (*(type*)(tile + (bytes) + (bytes) / EVERY * PAD))
typedef float quad __attribute__((ext_vector_type(4)));
__global__ void BLOCK(256) kernel(float* data) {{
    alignas(16) __shared__ char tile[{size} + {size} / EVERY * PAD];
    const unsigned t = threadIdx.x, wave = t / 64, lane = t % 64;
    for (unsigned k = 0; k < {passes}; ++k) {fill};
    __syncthreads();
    for (unsigned k = 0; k < {passes}; ++k) {use};
}}
"""
ROWS = "AT(float, 4 * (k * 256 + t)) = data[k * 256 + t]"
LAYOUTS = {
    "column": (4096, 4, ROWS, "data[k * 256 + t] = AT(float, 128 * (t % 32) + 4 * (k * 8 + t / 32))"),
    "pitch of 48": (6144, 6, ROWS, "data[k * 256 + t] = AT(float, 192 * (t % 32) + 4 * (k * 8 + t / 32))"),
    "vectors": (
        16384,
        4,
        "AT(quad, 16 * (k * 256 + t)) = ((quad*)data)[k * 256 + t]",
        "((quad*)data)[k * 256 + t] = AT(quad, 256 * lane + 16 * (k * 4 + wave))",
    ),
    "direct loads": (
        16384,
        16,
        "__builtin_amdgcn_global_load_lds(AS_GLOBAL(data + t), AS_LDS(&AT(int, 256 * (k * 4 + wave))), 4, 0, 0)",
        "data[k * 256 + t] = AT(float, 256 * lane + 4 * (k * 4 + wave))",
    ),
}


def conflicts(tmp_path, layout, arch, pad=0, every=1 << 20):
    size, passes, fill, use = LAYOUTS[layout]
    source = TEMPLATE.format(size=size, passes=passes, fill=fill, use=use)
    extra = [f"-DPAD={pad}", f"-DEVERY={every}"]
    return scan_source(tmp_path, source, select="bank-conflict", arch=arch, extra=extra).findings


@pytest.mark.parametrize("arch", ["gfx942", "gfx950"])
@pytest.mark.parametrize("layout", LAYOUTS)
def test_the_padding_gives_the_predicted_degree(layout, arch, tmp_path):
    before = only(conflicts(tmp_path, layout, arch)).details
    padding = before["padding"]
    after = conflicts(tmp_path, layout, arch, padding["pad"], padding["every"])
    assert max((each.details["degree"] for each in after), default=1) == padding["degree"] < before["degree"]


@pytest.mark.parametrize(
    ("layout", "degree", "pad", "every"),
    [("column", 32, 4, 128), ("vectors", 8, 16, 256), ("direct loads", 32, 4, 256)],
)
def test_the_smallest_padding_that_keeps_vectors_and_runs_whole(layout, degree, pad, every, tmp_path):
    details = only(conflicts(tmp_path, layout, "gfx942")).details
    assert (details["degree"], details["padding"]["pad"], details["padding"]["every"]) == (degree, pad, every)


def test_an_unverified_model_is_named(tmp_path):
    assert only(conflicts(tmp_path, "column", "gfx942")).assumptions == ()
    assert "unverified" in only(conflicts(tmp_path, "column", "gfx90a")).assumptions[0]


def test_no_padding_is_offered_that_would_not_fit(tmp_path):
    source = """
    __global__ void BLOCK(256) full(float* data) {
        __shared__ float tile[16384];
        tile[threadIdx.x * 64] = data[threadIdx.x];
    }"""
    assert only(scan_source(tmp_path, source, select="bank-conflict").findings).details["padding"] is None
