"""Every form in which a build leaves device code, made by real compilers."""

import hashlib
import random
import struct
import zlib

import pytest
import zstandard
from artifacts import ARCHS, EMBED, build, run
from toolbox import require

from irscan.core.limits import Limits
from irscan.inputs import bitcode
from irscan.inputs.containers import unpack
from irscan.inputs.discovery import list_directory
from irscan.inputs.targets import is_chosen, module_arch
from irscan.llvm.reader import embedded_module, read_ir

DEVICE_BUNDLE = ("--cuda-device-only", "-emit-llvm", "--gpu-bundle-output")
FORMS = {
    "bundle": ("-c", *DEVICE_BUNDLE),
    "text bundle": ("-S", *DEVICE_BUNDLE),
    "compressed bundle": ("-c", *DEVICE_BUNDLE, "--offload-compress"),
    "rdc, old driver": ("-c", "-fgpu-rdc", "--no-offload-new-driver"),
    "rdc, new driver": ("-c", "-fgpu-rdc", "--offload-new-driver"),
}
LINKED_FORMS = {
    "bundle with host code": ("-c", "-emit-llvm"),
    "embedded": ("-c", *EMBED),
    "embedded, compressed": ("-c", *EMBED, "--offload-compress"),
    "embedded, new driver": ("-c", *EMBED, "--offload-new-driver"),
}


def contents(path, archs=(), **limits):
    return unpack(path.read_bytes(), Limits(**limits), archs, path.parent)


def kernels(found):
    """Each module's kernel and architecture, as LLVM reads them."""
    assert found.errors == []
    texts = [read_ir(module.data) for module in found.modules]
    return sorted((text.split("amdgpu_kernel void @")[1].split("(")[0], module_arch(text)) for text in texts)


def on_both(*names):
    return sorted((name, arch) for name in names for arch in ("gfx1100", "gfx90a"))


@pytest.fixture(scope="module")
def bundle(tmp_path_factory):
    return build(tmp_path_factory.mktemp("bundle") / "unit.bc", *FORMS["bundle"]).read_bytes()


def compressed(plain, version=3, method=1, size=None):
    body = zstandard.compress(plain) if method else zlib.compress(plain)
    size = len(plain) if size is None else size
    sizes = {1: struct.pack("<I", size & 0xFFFFFFFF), 2: struct.pack("<II", 24 + len(body), size & 0xFFFFFFFF)}
    fields = sizes.get(version, struct.pack("<QQ", 32 + len(body), size))
    return b"CCOB" + struct.pack("<HH", version, method) + fields + hashlib.md5(plain).digest()[:8] + body


@pytest.mark.parametrize(
    ("form", "clang"),
    [(form, f"clang-{version}") for form in FORMS for version in (19, 22, 23)]
    + [(form, f"clang-{version}") for form in LINKED_FORMS for version in (19, 22)],
)
def test_each_form_gives_a_module_for_each_architecture(tmp_path, form, clang):
    found = contents(build(tmp_path / "unit.o", *{**FORMS, **LINKED_FORMS}[form], clang=clang))
    assert sorted(module.arch for module in found.modules) == sorted(ARCHS)
    assert kernels(found) == on_both("exchange")
    assert found.without_ir == []


@pytest.mark.parametrize("flags", [("-fgpu-rdc",), EMBED], ids=["rdc", "embedded"])
def test_objects_of_hipcc(tmp_path, flags):
    (tmp_path / "k.hip").write_text('#include <hip/hip_runtime.h>\nextern "C" __global__ void k(int* p) { *p = 1; }\n')
    run(require("hipcc"), "--offload-arch=gfx90a", "-c", *flags, "k.hip", "-o", "k.o", cwd=tmp_path)
    found = contents(tmp_path / "k.o")
    assert [module.arch for module in found.modules] == ["gfx90a"]
    assert kernels(found) == [("k", "gfx90a")]


@pytest.mark.parametrize("form", ["rdc, old driver", "rdc, new driver", "embedded", "embedded, compressed"])
def test_ld_r_concatenates_its_inputs(tmp_path, form):
    parts = [build(tmp_path / f"{name}.o", *{**FORMS, **LINKED_FORMS}[form], kernel=name) for name in ("one", "two")]
    run(require("ld"), "-r", *parts, "-o", tmp_path / "both.o")
    assert kernels(contents(tmp_path / "both.o")) == on_both("one", "two")


def test_shared_library(tmp_path):
    parts = [build(tmp_path / f"{name}.o", "-c", "-fPIC", *EMBED, kernel=name) for name in ("one", "two")]
    run(require("ld"), "-shared", *parts, "-o", tmp_path / "libk.so.1.0")
    (tmp_path / "libk.so").symlink_to("libk.so.1.0")
    assert kernels(contents(tmp_path / "libk.so")) == on_both("one", "two")
    assert [path.rpartition("/")[2] for path in list_directory(str(tmp_path)).files] == [
        "libk.so.1.0",
        "one.o",
        "two.o",
    ]


@pytest.mark.parametrize("kind", ["gnu", "thin", "bsd"])
def test_archives(tmp_path, kind):
    long_name = "a name that is too long for a header.o"
    build(tmp_path / long_name, *FORMS["rdc, old driver"], kernel="one")
    build(tmp_path / "two.o", *FORMS["rdc, new driver"], kernel="two")
    build(tmp_path / "plain.o", "-c", archs=["gfx942"])
    (tmp_path / "NOTICE").write_text("Some words.\n")
    archiver = {"gnu": ["ar", "rc"], "thin": ["ar", "rcT"], "bsd": ["llvm-ar-22", "rc", "--format=bsd"]}[kind]
    run(require(archiver[0]), *archiver[1:], "lib.a", long_name, "NOTICE", "two.o", "plain.o", cwd=tmp_path)
    found = contents(tmp_path / "lib.a")
    assert kernels(found) == on_both("one", "two")
    assert f"{long_name}: gfx1100" in [module.name for module in found.modules]
    assert found.without_ir == ["plain.o: gfx942"]


def test_a_lost_or_damaged_member_spares_the_others(tmp_path):
    for name in ("one", "two", "three"):
        build(tmp_path / f"{name}.o", *FORMS["rdc, old driver"], kernel=name)
    run(require("ar"), "rcT", "lib.a", "one.o", "two.o", "three.o", cwd=tmp_path)
    (tmp_path / "one.o").unlink()
    (tmp_path / "two.o").write_bytes((tmp_path / "two.o").read_bytes()[:2000])
    found = contents(tmp_path / "lib.a")
    assert [error.split(":")[0] for error in found.errors] == ["one.o", "two.o"]
    assert "No such file" in found.errors[0]
    assert "truncated" in found.errors[1]
    assert len(found.modules) == 2


def test_a_thin_archive_that_lists_itself_ends(tmp_path):
    member = b"self.a/".ljust(48) + b"100".ljust(10) + b"`\n"
    (tmp_path / "self.a").write_bytes(b"!<thin>\n" + member * 50)
    assert contents(tmp_path / "self.a").modules == []


@pytest.mark.parametrize("clang", ["clang-19", "clang-22", "clang-23"])
def test_rdc_keeps_the_front_end_module_inside_the_optimized_one(tmp_path, clang):
    (module,) = contents(build(tmp_path / "unit.o", "-c", "-fgpu-rdc", *EMBED, clang=clang, archs=["gfx942"])).modules
    optimized = read_ir(module.data)
    assert " = alloca " not in optimized
    front_end = read_ir(embedded_module(optimized))
    assert "ptr noalias" in front_end
    assert embedded_module(front_end) is None


@pytest.mark.parametrize("flags", [(), ("--offload-compress",), ("-Xclang", "-fembed-bitcode=marker")])
def test_machine_code_without_ir_is_told(tmp_path, flags):
    found = contents(build(tmp_path / "unit.o", "-c", *flags))
    assert (found.modules, sorted(found.without_ir), found.errors) == ([], sorted(ARCHS), [])


@pytest.mark.parametrize("flags", [("-c",), ("-c", "-emit-llvm"), ("-S", "-emit-llvm"), ("-c", *EMBED)])
def test_host_code_holds_nothing(tmp_path, flags):
    found = contents(build(tmp_path / "unit.o", "--cuda-host-only", *flags))
    assert (found.modules, found.without_ir, found.errors) == ([], [], [])


@pytest.mark.parametrize(
    ("clang", "flags", "suffix"),
    [("clang-22", (), ".bc"), ("clang-22", ("-fgpu-rdc",), ".tmp.bc"), ("clang-23", ("-fgpu-rdc",), ".tmp.bc")],
)
def test_a_save_temps_folder_gives_only_the_front_end_modules(tmp_path, clang, flags, suffix):
    build(tmp_path / "exchange.hip.o", "-c", "-save-temps", *flags, clang=clang)
    expected = [f"{tmp_path}/exchange-hip-amdgcn-amd-amdhsa-{arch}{suffix}" for arch in sorted(ARCHS)]
    assert [path for path in list_directory(str(tmp_path)).files if "-amdgcn-" in path] == expected
    assert " = alloca " in read_ir((tmp_path / expected[0]).read_bytes())


def test_a_directory_is_searched_by_suffix_in_any_case(tmp_path):
    kept = ["A.BC", "b.ll", "déjà vu/c.o"]
    passed_over = ["notes.txt", "libscript.so", "log.out", ".git/d.bc", "CMakeFiles/3.25/CompilerIdHIP/e.o"]
    for name in kept + passed_over:
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text("words")
    (tmp_path / "loop").symlink_to(tmp_path)
    assert list_directory(f"{tmp_path}/").files == [f"{tmp_path}/{name}" for name in kept]


def test_arch_chooses_among_entries(bundle):
    found = unpack(bundle, Limits(), ["gfx90a"])
    assert kernels(found) == [("exchange", "gfx90a")]
    assert found.other_archs == {"gfx1100"}


@pytest.mark.parametrize(
    ("arch", "choice", "expected"),
    [
        ("gfx90a:xnack+", "gfx90a", True),
        ("gfx90a:xnack+", "gfx90a:xnack-", False),
        ("gfx90a", "GFX90A:xnack-", True),
        ("gfx1100", "gfx11*", True),
        ("gfx1100", "gfx110", False),
        ("", "gfx942", True),
    ],
)
def test_arch_matching(arch, choice, expected):
    assert is_chosen(arch, [choice]) is expected


@pytest.mark.parametrize("version", [1, 2, 3])
@pytest.mark.parametrize("method", [0, 1], ids=["zlib", "zstd"])
def test_every_version_and_method_of_compression_in_a_row(bundle, version, method):
    one = compressed(bundle, version, method)
    assert unpack(one + b"\0" * 5 + one, Limits()).modules == unpack(bundle, Limits()).modules * 2


def test_the_decompressed_size_is_limited_over_the_whole_file(bundle):
    found = unpack(compressed(bundle) * 3, Limits(decompressed_bytes=2 * len(bundle)))
    assert len(found.modules) == 4
    assert "--max-decompressed-size" in found.errors[0]


@pytest.mark.parametrize("version", [1, 3])
@pytest.mark.parametrize("method", [0, 1])
def test_an_understated_size_is_not_believed(version, method):
    (error,) = unpack(compressed(bytes(1 << 24), version, method, size=100), Limits()).errors
    assert "size or checksum is wrong" in error


def test_nesting_is_limited(bundle):
    nested = compressed(compressed(bundle))
    assert len(unpack(nested, Limits(nesting=3)).modules) == 2
    assert "--max-nesting" in unpack(nested, Limits(nesting=2)).errors[0]


def test_entries_that_overlap_are_refused():
    header = b"__CLANG_OFFLOAD_BUNDLE__" + struct.pack("<Q", 20)
    entries = (struct.pack("<QQQ", 0, 32 + 20 * 28, 4) + b"hip-") * 20
    assert unpack(header + entries, Limits()).errors == ["the offload bundle is truncated or corrupt"]


def test_offload_binary_of_version_2(bundle):
    """LLVM 23's layout, around real modules: no packager of that version is at hand."""
    modules = unpack(bundle, Limits()).modules
    table, heap, heap_start = b"", b"", 32 + 40 * len(modules)
    for module in modules:
        at, arch = heap_start + len(heap), module.arch.encode() + b"\0"
        table += struct.pack("<HHIQQQQ", 2, 4, 0, at, 1, at + 29 + len(arch), len(module.data))
        heap += struct.pack("<QQQ", at + 24, at + 29, len(module.arch)) + b"arch\0" + arch + module.data
    binary = b"\x10\xff\x10\xad" + struct.pack("<IQQQ", 2, heap_start + len(heap), 32, len(modules)) + table + heap
    assert unpack(binary, Limits()).modules == modules


def test_wrapped_bitcode(bundle):
    plain = unpack(bundle, Limits()).modules[0].data
    wrapped = bitcode.WRAPPER_MAGIC + struct.pack("<IIII", 0, 20, len(plain), 0) + plain + bytes(8)
    assert [module.data for module in unpack(wrapped, Limits()).modules] == [plain]


def test_an_unknown_target_is_not_taken_for_host_code():
    (error,) = unpack(b'target triple = "wasm32-unknown-unknown"\n', Limits()).errors
    assert "wasm32" in error


@pytest.mark.parametrize("form", [*FORMS, "embedded"])
def test_no_truncation_passes_for_a_whole_file(tmp_path, form):
    data = build(tmp_path / "unit.o", *{**FORMS, **LINKED_FORMS}[form]).read_bytes()
    # A text bundle that is cut between two entries is a valid bundle, and one cut in its first line is a comment.
    ends = range(100, data.index(b"BUNDLE____END__")) if form == "text bundle" else range(len(data.rstrip(b"\0")))
    for end in random.Random(form).sample(ends, 60):
        found = unpack(data[:end], Limits())
        assert found.errors, f"cut at {end}"
