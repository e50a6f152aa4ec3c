"""`irscan check -p`: no unit is dropped, nothing is written into the build, and the cache is never stale."""

import shlex
from pathlib import Path

import pytest
from artifacts import faulty_source, hip_command, script
from commands import ONE_ARCH, errors, statuses, write_build, write_database, write_files
from toolbox import CASES, require

RULE = ("--select", "noalias-lds")
CLEAN = faulty_source("clean", restrict="")
BY_MACRO = faulty_source(restrict="QUALIFIER")


@pytest.fixture
def hip():
    """A compile command without its source."""
    return shlex.join(hip_command("-c", **ONE_ARCH))


@pytest.mark.parametrize(
    "line",
    [
        "env -u FOO A=b ./mpicxx -c k.cpp",
        "./g++ -c k.cpp",
        "{hip} -no-canonical-prefixes -working-directory {folder} k.cpp",
        "nice -n 1 {hip} k.cpp",
        "{hip} -fdebug-compilation-dir . -ffile-prefix-map={folder}=. --system-header-prefix x/ k.cpp",
        "{hip} @k.o.modmap k.cpp",
        "{hip} --offload-arch=amdgcnspirv k.cpp",
        "{hip} --no-offload-arch=all --offload-arch=amdgcnspirv k.cpp",
        "{clang} --config=./hip.cfg -c k.cpp",
        "{clang} --hipstdpar --hipstdpar-path=. --hipstdpar-thrust-path=. --hipstdpar-prim-path=. {flags} -c k.cpp",
        "HIPCC_COMPILE_FLAGS_APPEND='--offload-arch=gfx90a --offload-arch=gfx908' hipcc -c -DWITH_HIP_HEADERS k.cpp",
    ],
)
def test_any_way_to_write_the_command_leads_to_the_defect(report_of, tmp_path, hip, line):
    flags = f"-nogpulib -nogpuinc -I{CASES} --offload-arch=gfx942"
    source = faulty_source()
    if "hipcc" in line:
        source = "#include <hip/hip_runtime.h>\n#define BLOCK(n)\n" + source[source.index("__device__") :]
    write_files(tmp_path, {"k.cpp": source, "hip.cfg": f"-x hip {flags}"})
    write_files(tmp_path, {"hipstdpar_lib.hpp": "", "thrust/.keep": "", "rocprim/.keep": ""})
    for wrapper in ("mpicxx", "g++"):
        script(tmp_path / wrapper, f'exec {hip} "$@"')
    write_database(tmp_path, {"k.cpp": line.format(hip=hip, flags=flags, folder=tmp_path, clang=require("clang-22"))})
    code, report = report_of("-p", ".", *RULE)
    assert (code, errors(report)) == (1, [("noalias-lds", "k.cpp")])
    assert Path(report["findings"][0]["location"]["file"]) == tmp_path / "k.cpp"
    assert report["inputs"][0]["targets"] == (["gfx908", "gfx90a"] if "hipcc" in line else ["gfx942"])


@pytest.mark.parametrize(
    ("line", "status", "cause"),
    [
        ("nvcc -x cu -c other.cpp", "error", "nvcc gives no LLVM IR"),
        ("gone++ -x hip -c other.cpp", "error", "gone++, was not found"),
        ("gone++ -c other.cpp", "incomplete", "may hold device code"),
        ("./mute -c other.cpp", "incomplete", "does not answer"),
        ("{clang} -fopenmp --offload-arch=gfx942 -nogpulib -c other.cpp", "incomplete", "OpenMP"),
        ("{hip} generated.cpp", "error", "no such file"),
        ("{hip} --no-such-flag other.cpp", "error", "--no-such-flag"),
        ("{clang} -c other.cpp", None, ""),
        ("{clang} -c generated.cpp", None, ""),
        ("{hip} -fsyntax-only other.cpp", None, ""),
        ("{hip} --cuda-host-only other.cpp", None, ""),
        ("hipcc gone.o -o program other.o", None, ""),
        ("gone-g++ -c other.cpp", None, ""),
        ("gone-as -c other.s", None, ""),
        ("nvcc -c other.cpp", None, ""),
    ],
)
def test_a_unit_that_cannot_be_checked_fails_the_gate_and_a_host_unit_does_not(
    report_of, tmp_path, hip, line, status, cause
):
    write_files(tmp_path, {"clean.hip": CLEAN, "other.cpp": "", "other.s": ""})
    script(tmp_path / "mute", "exit 0")
    file = line.split()[-1]
    write_database(tmp_path, {"clean.hip": f"{hip} clean.hip", file: line.format(hip=hip, clang=require("clang-22"))})
    code, report = report_of("-p", ".", *RULE)
    assert (code, statuses(report)[1:]) == ((2, [(str(tmp_path / file), status)]) if status else (0, []))
    assert cause in report["inputs"][-1]["error"]


@pytest.mark.parametrize("clang", ["clang-19", "clang-22", "clang-23"])
def test_nothing_is_written_into_the_build(report_of, tmp_path, clang):
    writers = (
        "-o k.o -MD -MP -MT k.o -MF k.d -MJ k.json -Wp,-MMD,other.d -save-temps=cwd -ftime-trace=. -g -gsplit-dwarf "
        "-flto -fsave-optimization-record --serialize-diagnostics k.dia -fstack-usage -save-stats --coverage "
        "--offload-compress -fgpu-rdc -Werror -Xclang -fembed-bitcode=all"
    )
    write_build(tmp_path / "build", {"k.hip": faulty_source()}, *writers.split(), clang=clang)
    assert report_of("-p", "build", "--no-cache")[0] == 1
    assert sorted(path.name for path in tmp_path.rglob("*")) == ["build", "compile_commands.json", "k.hip"]


def test_a_file_is_checked_once_for_each_distinct_way_that_it_is_compiled(report_of, tmp_path, hip):
    write_files(tmp_path, {"k.hip": BY_MACRO})
    flags = ["-DQUALIFIER= -o static.o", "-DQUALIFIER= -o shared.o", "-DQUALIFIER=__restrict__ -Dexchange=again"]
    entries = ",".join(f'{{"directory": ".", "file": "k.hip", "command": "{hip} k.hip {each}"}}' for each in flags)
    (tmp_path / "compile_commands.json").write_text(f"[{entries}]")
    code, report = report_of("-p", ".", *RULE)
    assert (code, [result["kernels"] for result in report["inputs"]]) == (1, [2])


def test_paths_choose_units_and_extra_args_reach_them(irscan, report_of, tmp_path):
    write_build(tmp_path, {"a/k.hip": BY_MACRO, "b/k.hip": "#error not chosen"})
    assert report_of("-p", ".", "a", *RULE, "--extra-arg=-DQUALIFIER=")[0] == 0
    assert report_of("-p", ".", "a/k.hip", *RULE, "--extra-arg=-D", "--extra-arg=QUALIFIER=__restrict__")[0] == 1
    code, _, err = irscan("check", "-p", ".", "c")
    assert (code, "no entry" in err) == (2, True)


@pytest.mark.parametrize(
    ("include", "flags", "change"),
    [
        ("#include <choice.h>", "", "second/choice.h"),
        ("#include <choice.h>", "", "first/choice.h"),
        ('#include "choice.h"', "", "choice.h"),
        ("#define NAME <choice.h>\n#include NAME", "-Ilater -Isecond", "later/choice.h"),
        (
            "#if __has_include(<sub/new.h>)\n#include <sub/new.h>\n#else\n#include <choice.h>\n#endif",
            "",
            "first/sub/new.h",
        ),
        (
            "#if __has_include(<flag.h>)\n#define QUALIFIER __restrict__\n#else\n#define QUALIFIER\n#endif",
            "",
            "first/flag.h",
        ),
        ("", "--config=./my.cfg", "my.cfg"),
        ("", "@my.cfg", "my.cfg"),
    ],
)
def test_the_cache_sees_every_change_to_what_the_compiler_reads(report_of, tmp_path, include, flags, change):
    files = {"k.hip": f"{include}\n{BY_MACRO}", "second/choice.h": "#define QUALIFIER", "first/sub/.keep": ""}
    write_build(tmp_path, files | {"my.cfg": "-DQUALIFIER="}, *flags.split(), "-Ifirst", "-Isecond")
    assert report_of("-p", ".", *RULE)[0] == 0
    write_files(tmp_path, {change: "-DQUALIFIER=__restrict__" if "cfg" in change else "#define QUALIFIER __restrict__"})
    assert report_of("-p", ".", *RULE)[0] == 1


def test_an_unchanged_unit_is_not_compiled_again(report_of, tmp_path, monkeypatch):
    write_build(
        tmp_path, {"k.hip": '#include "kernel.h"\n', "my $include#/kernel.h": faulty_source()}, "-Imy $include#"
    )
    cold = report_of("-p", ".")
    (tmp_path / "my $include#/kernel.h").touch()
    monkeypatch.setattr("irscan.driver.build.frontend.compile_module", None)
    assert report_of("-p", ".") == cold
    assert cold[0] == 1
