"""Makes the cache folder beside this file. It needs the `triton` package, which is too large for CI, and no GPU.

python tests/triton/kernels.py
"""

import json
import os
import re
import shutil
import tempfile
from pathlib import Path

import triton
import triton.language as tl
from triton.backends.compiler import GPUTarget
from triton.compiler import ASTSource

TARGETS = {
    "gfx942": GPUTarget("hip", "gfx942", 64),
    "gfx950": GPUTarget("hip", "gfx950", 64),
    "gfx1250": GPUTarget("hip", "gfx1250", 32),
    "sm_90": GPUTarget("cuda", 90, 32),
}


@triton.jit
def gemm(left, right, out, depth, TILE: tl.constexpr):
    rows, columns = tl.arange(0, TILE)[:, None], tl.arange(0, TILE)[None, :]
    total = tl.zeros((TILE, TILE), tl.float32)
    for start in range(0, depth, TILE):
        a = tl.load(left + rows * depth + start + columns)
        b = tl.load(right + (start + rows) * TILE + columns)
        total = tl.dot(a, b, total)
    tl.store(out + rows * TILE + columns, total)


@triton.jit
def softmax(values, out, TILE: tl.constexpr):
    places = tl.arange(0, TILE)
    row = tl.load(values + places)
    weights = tl.exp(row - tl.max(row, 0))
    tl.store(out + places, weights / tl.sum(weights, 0))


@triton.jit
def transpose(values, out, TILE: tl.constexpr):
    places = tl.arange(0, TILE)[:, None] * TILE + tl.arange(0, TILE)[None, :]
    tl.store(out + places, tl.trans(tl.load(values + places)))


def compile_into(folder, kernel, types, tile, target):
    signature = dict(zip(kernel.arg_names, [*types, "constexpr"], strict=True))
    aligned = {(index,): [["tt.divisibility", 16]] for index in range(len(types))}
    compiled = triton.compile(ASTSource(kernel, signature, {"TILE": tile}, aligned), target=target)
    folder.mkdir(parents=True, exist_ok=True)
    # Neither file is to name a folder of this machine.
    text = re.sub(r'directory: "[^"]*"', 'directory: ""', compiled.asm["llir"])
    metadata = {**compiled.metadata._asdict(), "extern_libs": [], "target": vars(target)}
    (folder / f"{compiled.name}.llir").write_text(text)
    (folder / f"{compiled.name}.json").write_text(json.dumps(metadata) + "\n")


if __name__ == "__main__":
    cache = Path(__file__).with_name("cache")
    shutil.rmtree(cache, ignore_errors=True)
    with tempfile.TemporaryDirectory() as os.environ["TRITON_CACHE_DIR"]:
        for name, target in TARGETS.items():
            compile_into(cache / name, gemm, ["*fp16", "*fp16", "*fp32", "i32"], 32, target)
            compile_into(cache / name, softmax, ["*fp32", "*fp32"], 512, target)
            compile_into(cache / name, transpose, ["*fp32", "*fp32"], 32, target)
