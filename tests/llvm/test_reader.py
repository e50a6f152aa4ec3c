"""Reading modules with llvmlite, and with the user's tools when they are newer."""

import codecs
from pathlib import Path

import pytest
from artifacts import run, script
from toolbox import CASES, compile_hip, require

from irscan.core.errors import IrscanError
from irscan.inputs.bitcode import read_producer
from irscan.llvm.reader import EMBEDDED_LLVM, read_ir
from irscan.llvm.toolchain import Tool, find_tools

SOURCE = CASES / "restrict_tree_sum.bad.hip"
TINY = b'target triple = "amdgcn-amd-amdhsa"\n%pair = type { i32, i32 }\n@cell = addrspace(3) global %pair undef\n'


@pytest.fixture(scope="module")
def newer(tmp_path_factory):
    return compile_hip(SOURCE, tmp_path_factory.mktemp("ir") / "new.bc", clang="clang-23", debug="-g").read_bytes()


@pytest.fixture
def clang23(monkeypatch, tmp_path):
    """The path of clang 23, which irscan can no longer find by itself."""
    path = Path(require("clang-23"))
    monkeypatch.setenv("PATH", str(tmp_path / "path"))
    monkeypatch.delenv("ROCM_PATH", raising=False)
    return path


def test_the_stated_llvm_version_is_llvmlites():
    from llvmlite.binding import llvm_version_info

    assert llvm_version_info[0] == EMBEDDED_LLVM


@pytest.mark.parametrize("suffix", [".bc", ".ll"])
@pytest.mark.parametrize("version", [19, 22, 23])
def test_debug_info_and_target_survive(tmp_path, version, suffix):
    data = compile_hip(SOURCE, tmp_path / f"unit{suffix}", clang=f"clang-{version}", debug="-g").read_bytes()
    text = read_ir(data)
    assert 'target triple = "amdgcn-amd-amdhsa"' in text
    assert '!DILocalVariable(name: "part", arg: 1' in text
    assert "ptr noalias" in text
    if suffix == ".bc":
        assert read_producer(data).startswith(f"LLVM{version}.")


def test_clang_keeps_the_triple_of_nvptx(tmp_path):
    (tmp_path / "k.cl").write_text("kernel void k(global int* p) { *p = 1; }")
    run(require("clang-23"), "--target=nvptx64-nvidia-cuda", "-c", "-emit-llvm", "-nogpulib", "k.cl", cwd=tmp_path)
    assert 'target triple = "nvptx64-nvidia-cuda"' in read_ir((tmp_path / "k.bc").read_bytes())


def test_without_a_toolchain_the_error_names_both_versions_and_the_remedy(newer, clang23):
    with pytest.raises(IrscanError, match=r"LLVM 23.*LLVM 22.*--toolchain.*ROCM_PATH.*PATH"):
        read_ir(newer)


@pytest.mark.parametrize(
    ("place", "how"),
    [
        ("path/clang-23", "PATH"),
        ("path/clang++", "PATH"),
        ("rocm/llvm/bin/clang", "ROCM_PATH"),
        ("rocm/lib/llvm/bin/amdclang", "ROCM_PATH"),
        ("rocm/bin/clang", "rocm"),
        ("rocm/bin/clang", "rocm/bin"),
        ("rocm/bin/my-clang", "rocm/bin/my-clang"),
        ("rocm/llvm/bin/clang", "rocm/bin/hipcc"),
    ],
)
def test_where_a_toolchain_is_found(newer, clang23, tmp_path, monkeypatch, place, how):
    script(tmp_path / place, f'exec {clang23} "$@"')
    script(tmp_path / "rocm/bin/hipcc", "exit 1")
    if how == "ROCM_PATH":
        monkeypatch.setenv("ROCM_PATH", str(tmp_path / "rocm"))
    assert "!DILocation" in read_ir(newer, None if how.isupper() else tmp_path / how)


def test_old_and_broken_tools_are_passed_over(newer, clang23, tmp_path):
    script(tmp_path / "path/llvm-dis", "echo 'LLVM version 14.0.6'")
    script(tmp_path / "path/clang", "exit 1")
    script(tmp_path / "path/clang-23", f'exec {clang23} "$@"')
    assert [tool.path.name for tool in find_tools(None, 23)] == ["clang-23"]
    assert "!DILocation" in read_ir(newer)


def test_llvm_dis_prints_what_llvmlite_does(tmp_path):
    data = compile_hip(SOURCE, tmp_path / "unit.bc", debug="-g").read_bytes()
    tool = next(find_tools(Path(require("llvm-dis-22")), 22))
    assert tool == Tool(tool.path, 22, is_clang=False)
    assert tool.print_module(data, "").splitlines()[1:] == read_ir(data).splitlines()[1:]


def test_text_that_a_newer_tool_printed_from_older_bitcode(tmp_path):
    source = '#include "gpu.h"\n__global__ void k(float* p) { *p = 3.14159274f * __builtin_inff() + *p * 3.14159274f; }'
    printed = Tool(Path(require("clang-23")), 23, True).print_module(
        compile_hip(source, tmp_path / "unit.bc").read_bytes(), "amdgcn-amd-amdhsa"
    )
    assert "clang version 22" in printed
    assert "+inf" in read_ir(printed.encode())


def test_older_text_with_syntax_that_llvm_has_dropped(tmp_path, monkeypatch):
    clang = Path(require("clang-19"))
    monkeypatch.setenv("PATH", "")
    monkeypatch.delenv("ROCM_PATH", raising=False)
    data = TINY + b"define i64 @f() {\n  ret i64 mul (i64 ptrtoint (ptr addrspace(3) @cell to i64), i64 3)\n}\n"
    data += b'!llvm.ident = !{!0}\n!0 = !{!"clang version 19.1.7"}\n'
    assert " = mul i64 " in read_ir(data, clang)
    with pytest.raises(IrscanError, match=r"line 5.*clang 19 with --toolchain"):
        read_ir(data)


def test_older_opencl_text_needs_no_toolchain(tmp_path, monkeypatch):
    (tmp_path / "k.cl").write_text("kernel void k(global int* p) { *p = 1; }")
    run(require("clang-19"), "--target=amdgcn-amd-amdhsa", "-S", "-g", "-emit-llvm", "-nogpulib", "k.cl", cwd=tmp_path)
    monkeypatch.setenv("PATH", "")
    assert "!DILocation" in read_ir((tmp_path / "k.ll").read_bytes())


def test_a_vendors_build_is_read_by_its_own_tools_first(tmp_path):
    data = TINY + b'!llvm.ident = !{!0}\n!0 = !{!"AMD clang version 20.0.0git (roc-7.0)"}\n'
    clang = script(tmp_path / "clang", '[ "$1" = --version ] && echo "AMD clang version 20.0.0git" || echo "; own"')
    assert read_ir(data, clang) == "; own\n"
    assert "@cell" in read_ir(data.replace(b"git", b""), clang)


def test_text_as_editors_save_it():
    assert read_ir(codecs.BOM_UTF8 + b"; caf\xe9\r\n" + TINY.replace(b"\n", b"\r\n")) == read_ir(TINY)


def test_one_module_does_not_rename_the_types_of_the_next():
    assert "%pair = type" in read_ir(TINY)
    assert "%pair = type" in read_ir(TINY)


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (TINY + b"define void @f() {\n  oops\n}\n", "line 5, column 3"),
        (TINY + b"define i32 @f() {\n  %a = add i32 %b, 1\n  %b = add i32 1, 1\n  ret i32 %a\n}\n", "dominate"),
        (TINY.decode().encode("utf-16"), "UTF-8"),
        (b"BC\xc0\xde", "truncated"),
    ],
)
def test_errors_name_the_cause(data, message):
    with pytest.raises(IrscanError, match=message):
        read_ir(data)
