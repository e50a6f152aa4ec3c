"""Random race-free kernels through real optimizers: a finding must go with a wrong result, and the reverse.

The oracle runs each build to its end and compares what it stores, which is not how `diff` decides.
"""

import os
import random

import pytest
from toolbox import compile_hip

from irscan.core.options import ScanOptions
from irscan.execution.events import MemoryEvent
from irscan.llvm.reader import read_ir
from irscan.miscompile.kernel_diff import diff_kernel
from irscan.miscompile.replay.machine import ReplaySites, replay
from irscan.miscompile.replay.scenario import Scenario
from irscan.scan.unit import Unit, analysing

KERNELS = int(os.environ.get("IRSCAN_RANDOM_KERNELS", "12"))
PLACES = ["t", "t", "t", "t ^ 1", "(t + 1) & 63", "63 - t", "0", "5", "t + 64", "(t & 31) + 64", "t & ~3u"]
CONDITIONS = ["", "", "", "if (t < 32) ", "if (t & 1) ", "if (t == 0) ", "if (n > 2) ", "if (n == 1) "]


def statements(rng, depth=0):
    """Rounds of reads and of writes to distinct words, each closed by a barrier."""
    for _ in range(rng.randint(2, 4)):
        kind, condition, constant = rng.random(), rng.choice(CONDITIONS), rng.randrange(1, 1000)
        if kind < 0.2 and depth < 1:
            pragma, rounds = rng.choice([("nounroll", "n"), ("unroll", "3"), ("unroll 2", "n")])
            body = " ".join(statements(rng, depth + 1))
            yield f'_Pragma("{pragma}") for (unsigned i = 0; i < {rounds}; ++i) {{ {body} }}'
            continue
        if kind < 0.6:
            for _ in range(rng.randint(1, 2)):
                place, fields = rng.choice(PLACES), rng.choice(["p.a", "p.a * 7 + p.b"])
                yield rng.choice(
                    [
                        f"{condition}v = v * 31 + s[{place}];",
                        f"{{ unsigned x = s[{place}]; {condition}v = v * 31 + x; }}",
                        f"{{ unsigned unused = s[{place}]; if (t > 999 && t < 5) v += unused; }}",
                        f"{{ Pair p = ((Pair*)s)[({place}) / 2]; v = v * 31 + {fields}; }}",
                    ]
                )
        else:
            yield rng.choice(
                [
                    f"{condition}s[t] = v + {constant};",
                    f"{condition}{{ s[t] += v + {constant}; v += 2 * s[t]; }}",
                    f"{{ unsigned x = s[t]; v += 2 * x; {condition}x += v + {constant}; s[t] = x; }}",
                    f"{condition}s[t + 64] = v + {constant};",
                    f"if (t == {rng.randrange(64)}) s[{rng.choice([0, 5])}] = v + {constant};",
                    f"{condition}((Pair*)s)[t] = Pair{{v + {constant}, v * 3 + {constant}}};",
                ]
            )
            yield "v = v * 5 + 1;"
        yield "SYNC;"


def source(seed):
    rng = random.Random(seed)
    text = '#include "gpu.h"\nstruct Pair { unsigned a, b; };\n'
    for number in range(KERNELS):
        body = "\n    ".join([*statements(rng), *statements(rng)])
        text += f"""
__device__ __forceinline__ unsigned work{number}(unsigned* RESTRICT s, unsigned v, unsigned n) {{
    const unsigned t = threadIdx.x;
    {body}
    return v;
}}
extern "C" __global__ BLOCK(64) void kernel{number}(const unsigned* in, unsigned* out, unsigned n, unsigned at) {{
    __shared__ unsigned pool[128];
    const unsigned t = threadIdx.x;
    pool[t] = in[t] * 77 + t;
    pool[t + 64] = in[t + 64] * 91 + t * 3;
    __syncthreads();
    const unsigned v = work{number}(pool + (at >> 20), in[t + 128] * 64 + t, n & 7);
    __syncthreads();
    out[t] = v + 3 * pool[t ^ 2] + 11 * pool[127 - t];
}}"""
    return text


def result(facts, scenario):
    run = replay(ReplaySites(facts.kernel, facts.sites.calls), facts.launch, scenario, barriers=1000)
    last = [event for event in run.events if isinstance(event, MemoryEvent) and event.space == "global"][-1]
    data, is_known = run.machine.simulated.stored(run.machine.touches_of(last)[0])
    assert last.writes
    # A load that has moved into the phase of the store it needs has no defined value.
    return data.tobytes() if is_known.all() else None


@pytest.mark.parametrize(
    ("seed", "clang", "sync", "restrict"),
    [
        (1, "clang-23", "__syncthreads()", "__restrict__"),
        (2, "clang-19", 'asm volatile("s_barrier" ::: "memory")', "__restrict__"),
        (3, "clang-22", "__syncthreads()", ""),
    ],
)
def test_findings_go_with_wrong_results(tmp_path, seed, clang, sync, restrict):
    flags = [f"-DSYNC={sync}", f"-DRESTRICT={restrict}"]
    files = [
        compile_hip(source(seed), tmp_path / f"{stage}.bc", clang=clang, stage=stage, extra=flags)
        for stage in ("frontend", "optimized")
    ]
    wrong, reported = set(), set()
    with analysing():
        units = [Unit(read_ir(file.read_bytes()), ScanOptions()) for file in files]
        builds = [{kernel.symbol: facts for kernel, facts in unit.facts(unit.module.kernels)} for unit in units]
        for name, before in builds[0].items():
            scenarios = [Scenario(number, "spread") for number in (1, 3, 5)]
            if any(result(before, each) != result(builds[1][name], each) for each in scenarios):
                wrong.add(name)
            if diff_kernel(before, builds[1][name]).findings:
                reported.add(name)
    assert reported == wrong
    assert bool(wrong) == bool(restrict)
