"""What is read from host IR."""

import random
import re
from pathlib import Path

import pytest
from hosts import host_launches, saved

from irscan.core.cache import Cache
from irscan.core.launches import PassedValue, Span
from irscan.core.names import bare_name
from irscan.execution.launch import shape_text

FORMS = Path(__file__).with_name("forms.hip")
EXPECTED = {
    name or declared: set(blocks.split())
    for name, declared, blocks in re.findall(r"(?:KERNEL\((\w+)\)|void (\w+)\(.*) // blocks: (.*)", FORMS.read_text())
}
KERNEL = "__global__ void kernel(int* data, int n) { data[n] = n; }\n"


def blocks_by_kernel(launches):
    found = {}
    for each in launches:
        found.setdefault(bare_name(each.symbol), set()).add(shape_text(each.shape) if each.shape else "?")
    return found


def read(tmp_path, text, **compiling):
    return host_launches(saved(tmp_path, text), **compiling)


@pytest.mark.parametrize("stage", ["frontend", "optimized", "O0"])
@pytest.mark.parametrize("clang", ["clang-19", "clang-22", "clang-23"])
def test_every_form_of_launch(clang, stage):
    assert blocks_by_kernel(host_launches(FORMS, clang=clang, stage=stage)) == EXPECTED


@pytest.mark.parametrize("triple", ["aarch64-linux-gnu", "powerpc64le-linux-gnu"])
def test_other_hosts(triple):
    flags = ("-x", "hip", "-nogpulib", "-nogpuinc", f"--target={triple}")
    assert blocks_by_kernel(host_launches(FORMS, flags=flags)) == EXPECTED


@pytest.mark.parametrize("stage", ["frontend", "optimized"])
def test_cached_launches_are_the_cold_ones_after_each_edit(tmp_path, stage):
    cache, text = Cache(tmp_path / "cache"), FORMS.read_text()
    moved = "\n".join(
        line + "\n" * (number % 3 == 0 and not line.endswith("\\")) for number, line in enumerate(text.split("\n"))
    )
    other_kernel = moved + "__global__ void last(int* data) { data[0] = 1; }\n"
    other_body = other_kernel.replace("data[0] = 1;", "data[1] = 2;\n")
    launched = other_body + "void run_last(int* data) { last<<<1, 64>>>(data); }\n"
    resized = launched.replace("1, 64>>>(d", "1, 32>>>(d")
    entries, seen = [], set()
    for version in (text, text, moved, other_kernel, other_body, launched, resized):
        source = saved(tmp_path, version, prelude="")
        seen.add(cold := host_launches(source, stage=stage))
        assert host_launches(source, stage=stage, cache=cache) == cold
        entries.append(len(list(cache.directory.rglob("*.entry"))))
    assert entries == [1, 1, 1, 2, 2, 3, 4]
    assert len(seen) == 6


REAL_HEADERS = """
#include <hip/hip_runtime.h>
#include <algorithm>
#include <vector>
template <int N> __global__ void kernel(int* data, int n) { data[n] = N; }
void run(std::vector<int>& data, int n) {
    std::vector<int> copy = data;
    const dim3 block(std::max(64, 32), std::min(4, 8));
    hipLaunchKernelGGL(HIP_KERNEL_NAME(kernel<3>), dim3((n + 255) / 256), block, 128, 0, copy.data(), 7);
}"""


@pytest.mark.parametrize("stage", ["frontend", "optimized"])
def test_hipcc_with_the_real_headers(stage, tmp_path, monkeypatch):
    monkeypatch.setenv("HIP_PLATFORM", "amd")
    source = saved(tmp_path, REAL_HEADERS, prelude="")
    [launch] = host_launches(source, clang="hipcc", stage=stage, flags=["--offload-arch=gfx90a"])
    assert (launch.symbol, launch.shape, launch.lds_bytes.value) == ("_Z6kernelILi3EEvPii", (64, 4, 1), 128)
    assert (launch.location.line, launch.arguments) == (8, (PassedValue(1, 0, 32, Span.exactly(7)),))


CUDA = """
#define __global__ __attribute__((global))
struct dim3 { unsigned x, y, z; dim3(unsigned x = 1, unsigned y = 1, unsigned z = 1) : x(x), y(y), z(z) {} };
extern "C" int cudaConfigureCall(dim3, dim3, unsigned long = 0, void* = nullptr);
extern "C" int cudaSetupArgument(const void*, unsigned long, unsigned long);
extern "C" int cudaLaunch(const void*);
extern "C" unsigned __cudaPushCallConfiguration(dim3, dim3, unsigned long = 0, void* = nullptr);
extern "C" int cudaLaunchKernel(const void*, dim3, dim3, void**, unsigned long, void*);
namespace v12 { __global__ void kernel(int* data, int n) { data[n] = n; } }
void run(int* data) { v12::kernel<<<2, dim3(32, 4), 64>>>(data, 1); }"""


@pytest.mark.parametrize("version", ["8.0", "12.0"])
def test_cuda_before_and_after_it_changed_its_stubs(version, tmp_path):
    flags = ("-x", "cuda", "-nogpulib", "-nogpuinc", "-Xclang", f"-target-sdk-version={version}")
    [launch] = host_launches(saved(tmp_path, CUDA, "unit.cu", prelude=""), flags=flags)
    assert (launch.symbol, launch.shape, launch.lds_bytes.value) == ("_ZN3v126kernelEPii", (32, 4, 1), 64)


def test_sizes_come_with_the_arguments_that_lead_to_them(tmp_path):
    launches = read(tmp_path, KERNEL + "void run(int* p, int n) { if (n > 0) kernel<<<3, n > 64 ? 256 : 64>>>(p, n); }")
    assert {(each.shape[0], each.arguments[0].span, each.grid[0].value, each.is_certain) for each in launches} == {
        (256, Span(65, None), 3, True),
        (64, Span(1, 64), 3, True),
    }


def test_the_fields_of_a_struct_are_read(tmp_path):
    source = """
    struct Shape { char flag; long rows; int sides[2]; };
    __global__ void kernel(int* data, Shape shape) { *data = shape.rows; }
    void run(int* data, int n) { kernel<<<1, 64>>>(data, {1, 40, {n, -2}}); }"""
    [launch] = read(tmp_path, source)
    assert [(each.index, each.offset, each.span.value) for each in launch.arguments] == [
        (1, 0, 1),
        (1, 8, 40),
        (1, 20, -2),
    ]


def test_a_block_computed_from_an_argument_is_a_range_with_examples(tmp_path):
    body = "int threads = (n + 63) / 64 * 64; if (n > 0 && n <= 200) kernel<<<1, threads, 4 * threads>>>(p, n);"
    [launch] = read(tmp_path, KERNEL + f"void run(int* p, int n) {{ {body} }}")
    assert (launch.block[0], launch.arguments[0].is_tied) == (Span(64, 256, 64), True)
    examples = {(each.shape[0], each.lds_bytes.value, each.arguments[0].span.value) for each in launch.examples}
    assert examples == {(128, 512, 128), (64, 256, 64), (256, 1024, 200)}


@pytest.mark.parametrize(
    "body",
    [
        "kernel<<<1, device() > 900 ? 256 : 128>>>(p, n);",
        "if (device() > 9) kernel<<<1, 256>>>(p, n); else kernel<<<1, 128>>>(p, n);",
    ],
)
def test_sizes_that_the_device_may_pick_are_not_certain(body, tmp_path):
    launches = read(tmp_path, KERNEL + f"int device(); void run(int* p, int n) {{ {body} }}")
    assert {(each.shape[0], each.is_certain) for each in launches} == {(256, False), (128, False)}


def test_a_size_that_the_path_settles_is_still_known_to_be_tested(tmp_path):
    body = "int size = n ? 70000 : 64; if (size > device()) return; if (n) kernel<<<1, 64, size>>>(p, n);"
    [launch] = read(tmp_path, KERNEL + f"int device(); void run(int* p, int n) {{ {body} }}")
    assert (launch.lds_bytes.value, launch.is_certain) == (70000, False)


def test_the_larger_of_two_sizes_is_taken_when_one_holds_a_choice(tmp_path):
    body = """n = n > 2 ? n : 2;
    int few = 16 + 8 * n, many = ((n + 1) % 4 == 0 ? n : n + 1) * 16;
    kernel<<<1, n, few > many ? few : many>>>(p, n);"""
    launches = read(tmp_path, KERNEL + f"void run(int* p, int n) {{ {body} }}")
    sizes = {(each.shape[0], each.lds_bytes.value) for x in launches for each in (x, *x.examples) if each.shape}
    assert {(2, 48), (128, 2064)} <= sizes
    assert all(size == (threads + ((threads + 1) % 4 != 0)) * 16 for threads, size in sizes)


@pytest.mark.parametrize("stage", ["frontend", "optimized"])
@pytest.mark.parametrize(
    ("body", "span"),
    [
        ("kernel<<<1, 64>>>(p, n < 8 ? n : 8);", Span(None, 8)),
        ("kernel<<<1, 64>>>(p, n > 3 ? n : 3);", Span(3, None)),
        ("int left = n - device(), part = most < left ? most : left; if (most == 8) launch(p, part);", Span(None, 8)),
    ],
)
def test_a_minimum_or_maximum_limits_an_argument(body, span, stage, tmp_path):
    helpers = "int device(); static void launch(int* p, int n) { kernel<<<1, 64>>>(p, n); }"
    [launch] = read(tmp_path, KERNEL + helpers + f"void run(int* p, int n, int most) {{ {body} }}", stage=stage)
    assert [each.span for each in launch.arguments] == [span]


def test_the_launch_is_placed_where_its_kernel_is_named(tmp_path):
    source = """template <class Kernel> void launch(Kernel kernel) { kernel<<<1, 64>>>(nullptr, 0); }
    void run() { launch(kernel); }"""
    [launch] = read(tmp_path, KERNEL + source)
    assert (launch.location.line, launch.location.function, launch.is_local) == (3, "run", False)


def test_a_static_kernel_is_local_to_its_unit(tmp_path):
    [launch] = read(tmp_path, "static " + KERNEL + "void run() { kernel<<<1, 64>>>(nullptr, 0); }")
    assert launch.is_local


def test_a_module_without_kernels_has_no_launches(tmp_path):
    assert read(tmp_path, "int main() { return 0; }") == ()


def random_statements(rng, depth=0):
    """Lines of C and of Python that do the same to `t`, `u` and `n`; all three stay positive."""
    c, python = [], []
    for _ in range(rng.randint(1, 3)):
        target, other, number = rng.choice("tu"), rng.choice("tun"), rng.choice([1, 2, 32, 64, 100, 256])
        test = f"{rng.choice('tun')} {rng.choice(['<', '>', '==', '!=', '<='])} {rng.choice([number, 'n', 'u'])}"
        kind = rng.choice(["set", "set", "launch", "if", "for", "double"][: 3 if depth > 1 else None])
        if kind == "set":
            value = rng.choice([f"{number}", other, f"{other} + {number}", f"({other} + 31) / 32 * 32"])
            c, python = [*c, f"{target} = {value};"], [*python, f"{target} = {value.replace('/', '//')}"]
        elif kind == "launch":
            c, python = [*c, "KERNEL<<<1, t, u>>>(p, n);"], [*python, "seen.add((t, u, n))"]
        elif kind == "double":
            c += [f"while ({target} < n && {target} < 512) {target} *= 2;"]
            python += [f"while {target} < n and {target} < 512: {target} *= 2"]
        else:
            inner_c, inner_python = random_statements(rng, depth + 1)
            count = rng.choice([2, 11, "n % 3"])
            c += [f"if ({test}) {{" if kind == "if" else f"for (int i = 0; i < {count}; ++i) {{", *inner_c, "}"]
            python += [f"if {test}:" if kind == "if" else f"for _ in range({count}):"]
            python += [f"    {line}" for line in inner_python]
    return c, python


@pytest.mark.parametrize("stage", ["frontend", "optimized"])
def test_no_launch_that_random_host_code_makes_is_missing(stage, tmp_path):
    rng, source, programs = random.Random(13), [], {}
    for name in (f"kernel{number}" for number in range(60)):
        c, python = random_statements(rng)
        body = "\n".join([*c, "KERNEL<<<1, t, u>>>(p, n);"]).replace("KERNEL", name)
        source += [KERNEL.replace("kernel", name), f"void run_{name}(int* p, int n) {{ int t = 64, u = 8; {body} }}"]
        programs[name] = "\n".join([*python, "seen.add((t, u, n))"])
    launches = read(tmp_path, "\n".join(source), stage=stage)
    for name, program in programs.items():
        seen, own = set(), [each for each in launches if bare_name(each.symbol) == name]
        for n in (1, 2, 31, 32, 33, 64, 65, 100, 256, 257, 700):
            exec(program, {"t": 64, "u": 8, "n": n, "seen": seen})
        for threads, size, n in seen:
            assert any(
                each.admits((threads, 1, 1)) and size in each.lds_bytes and all(n in x.span for x in each.arguments)
                for each in own
            ), (threads, size, n, program)
    assert sum(each.shape is not None for each in launches) > len(launches) / 2


ODD_HOST_CODE = """
typedef float Floats __attribute__((vector_size(16)));
struct Base { virtual ~Base(); virtual int size() const; };
struct Bits { unsigned low : 3, threads : 11; long double weight; };
thread_local int depth;
int device(...);
void run(int* p, int n, Floats v, Base* base, __int128 wide, ...) {
    __builtin_va_list rest;
    __builtin_va_start(rest, wide);
    int room[n];
    room[0] = __builtin_va_arg(rest, int) + (v * v)[n] + (int)(wide * wide >> 70) + base->size() + depth;
    Bits bits = {1, 192, 2.5L};
    __sync_fetch_and_add(p, __builtin_popcount(n) + device(room, bits.weight, __builtin_complex(1.0, 1.0 * n)));
    asm volatile("" : "+r"(n) : : "memory");
    LEAP
    try { if (n == 7) throw n; } catch (int) { n = 1; }
    kernel<<<1, bits.threads>>>(p, room[0]);
}"""
LEAPS = {
    "none": "",
    "asm goto": 'asm goto("" : : : : on); ++n; on:',
    "computed goto": "static void* ways[] = {&&on, &&off}; goto* ways[n]; on: ++n; off:",
    "into a loop": "if (n) goto in; while (n < 9) { device(); in: n += device(); }",
}


@pytest.mark.parametrize("stage", ["frontend", "optimized"])
@pytest.mark.parametrize("leap", LEAPS)
def test_odd_host_code_gives_the_size_or_an_unknown_launch(leap, stage, tmp_path):
    flags = ("-x", "hip", "-nogpulib", "-nogpuinc", "-g", "-fprofile-instr-generate", "-ffp-model=strict")
    launches = read(tmp_path, KERNEL + ODD_HOST_CODE.replace("LEAP", LEAPS[leap]), stage=stage, flags=flags)
    assert blocks_by_kernel(launches)["kernel"] in ([{"192"}] if leap == "none" else [{"192"}, {"?"}])


def test_a_size_that_no_argument_leads_to_is_no_launch(tmp_path):
    body = "if (n > 1 && n <= 58) kernel<<<1, (n + n % 2) / 2 >= 256 ? 1024 : 64>>>(p, n);"
    launches = read(tmp_path, KERNEL + f"void run(int* p, int n) {{ {body} }}")
    assert [each.shape for each in launches] == [(64, 1, 1)]


def test_a_test_of_a_computed_value_narrows_a_small_argument(tmp_path):
    body = "if (n > 0 && n <= 200) kernel<<<1, n / 2 >= 32 ? 256 : 64>>>(p, n);"
    launches = read(tmp_path, KERNEL + f"void run(int* p, int n) {{ {body} }}")
    assert {each.shape[0]: each.arguments[0].span for each in launches} == {256: Span(64, 200), 64: Span(1, 63)}


def test_an_argument_that_a_computed_value_keeps_large_is_tied(tmp_path):
    [launch] = read(tmp_path, KERNEL + "void run(int* p, int n) { if (n / 2 >= 256) kernel<<<1, 1024>>>(p, n); }")
    [example] = launch.examples
    assert launch.arguments[0].is_tied
    assert example.arguments[0].span.value >= 512
