"""Reading compile commands, and deriving others that leave the build alone."""

import json
import random
import shlex
from pathlib import Path

import pytest
from artifacts import faulty_source, hip_command, run

from irscan.core.errors import IrscanError
from irscan.core.limits import Limits
from irscan.driver.build.units import build_sources
from irscan.driver.settings import RunSettings
from irscan.inputs.command import CompileCommand
from irscan.inputs.database import read_database
from irscan.llvm.reader import read_ir


def parse(line, directory=Path("/build")):
    return CompileCommand.parse(shlex.split(line), directory)


@pytest.mark.parametrize(
    "prefix",
    [
        "ccache",
        "/usr/bin/sccache",
        "irscan cc",
        "irscan cc --collect out --strict -j2 --fail-on=note -- ccache",
        "python3 -m irscan cc --no-cache",
        "cmake -E env ccache",
    ],
)
def test_launchers_are_stripped(prefix):
    assert parse(f"{prefix} hipcc -c k.hip") == parse("hipcc -c k.hip")


def test_variables_before_the_compiler_are_kept():
    assert parse("env HIP_PLATFORM=amd hipcc -c k.hip").base_arguments() == [
        "env",
        "HIP_PLATFORM=amd",
        "hipcc",
        "k.hip",
    ]


@pytest.mark.parametrize(
    ("line", "expected"),
    [
        ("hipcc -c k.cpp", ["k.cpp"]),
        ("hipcc -x c++ -c k.cpp", []),
        ("hipcc -c k.c", []),
        ("HIP_COMPILE_CXX_AS_HIP=0 hipcc -c k.cpp", []),
        ("g++ -c k.cpp -o k.hip", []),
        ("clang++ -x hip -include pre.hip -c k.cpp -MT k.cu", ["k.cpp"]),
        ("clang++ -xhip -c a.cpp -x none b.cpp c.cu", ["a.cpp", "c.cu"]),
        ("clang++ -c k.cpp -x hip", []),
        ("clang -target amdgcn-amd-amdhsa -c k.cl", ["k.cl"]),
        ("clang++ -c -- k.hip", ["k.hip"]),
        ("clang++ --cuda-host-only -c k.hip", []),
        ("hipcc -E k.hip", []),
        ("hipcc -M k.hip", []),
        ("hipcc --version", []),
        ("hipcc a.o b.o -o program", []),
    ],
)
def test_which_sources_are_device_code(line, expected):
    assert parse(line).device_sources == expected


def test_architectures():
    line = (
        "hipcc --offload-arch=gfx90a,gfx942 --amdgpu-target=gfx908 --no-offload-arch=gfx942 --offload-arch=gfx90a k.hip"
    )
    assert parse(line).archs == ["gfx90a", "gfx908"]
    assert parse(line).base_arguments(arch="gfx908") == ["hipcc", "k.hip", "--offload-arch=gfx908"]


@pytest.mark.parametrize(
    ("flags", "output"),
    [("-o a/k.o", "a/k.o"), ("-oa/k.o", "a/k.o"), ("--output=x.o", "x.o"), ("", "k.o"), ("-o -", None)],
)
def test_output(flags, output):
    assert parse(f"hipcc -c src/k.hip {flags}").output == (output and Path("/build", output))


@pytest.mark.parametrize(
    ("flags", "expected"),
    [
        ("", False),
        ("-g", True),
        ("-g -g0", False),
        ("-gz", False),
        ("-Xarch_host -g", False),
        ("-Xarch_device -g1", True),
    ],
)
def test_source_lines(flags, expected):
    assert parse(f"hipcc -c k.hip {flags}").has_source_lines is expected


def test_response_files_nest_and_may_come_from_windows(tmp_path):
    (tmp_path / "outer.rsp").write_bytes(b'\xef\xbb\xbf-x hip\r\n"-Imy dir" @inner.rsp\r\n')
    (tmp_path / "inner.rsp").write_text('-DA=\'"x y"\' -DB=\\"z\\" é.cpp')
    expected = ["cc", "-x", "hip", "-Imy dir", '-DA="x y"', '-DB="z"', "é.cpp"]
    assert parse("cc @outer.rsp -c", tmp_path).base_arguments() == expected


def test_any_word_survives_a_response_file(tmp_path):
    generator = random.Random(1)
    words = ["-D" + "".join(generator.choices("a é'\"\\\t#$@", k=generator.randrange(8))) + "x" for _ in range(300)]
    quoted = []
    for word in words:
        quote = generator.choice(["", "'", '"'])
        special = f"\\{quote}" if quote else "\\'\" \t"
        quoted.append(quote + "".join(f"\\{c}" if c in special else c for c in word) + quote)
    (tmp_path / "flags").write_text("\n".join(quoted))
    assert parse("cc @flags", tmp_path).base_arguments() == ["cc", *words]


@pytest.mark.parametrize(
    ("text", "message"), [("@flags", "may include itself"), ("@gone", "gone"), ('"a', "never closed")]
)
def test_faulty_response_files(tmp_path, text, message):
    (tmp_path / "flags").write_text(text)
    with pytest.raises(IrscanError, match=message):
        parse("cc @flags", tmp_path)


@pytest.mark.parametrize("clang", ["clang-19", "clang-22", "clang-23"])
def test_the_derived_command_writes_nothing_into_the_build(tmp_path, clang):
    build = tmp_path / "build"
    build.mkdir()
    (build / "k.hip").write_text(faulty_source())
    writers = (
        "-c -o k.o -MD -MT k.o -MF k.d -MJ k.json -Wp,-MMD,other.d -save-temps=cwd -ftime-trace=. -gsplit-dwarf "
        "-flto -fsave-optimization-record --serialize-diagnostics k.dia -fstack-usage -save-stats "
        "--offload-compress -fgpu-rdc -Werror -Xclang -fembed-bitcode=all"
    )
    command = CompileCommand.parse(hip_command("k.hip", *writers.split(), clang=clang), build)
    run(*command.device_ir_arguments(tmp_path / "k.bc", arch="gfx1100"), cwd=build)
    assert sorted(path.name for path in tmp_path.rglob("*")) == ["build", "k.bc", "k.hip"]
    text = read_ir((tmp_path / "k.bc").read_bytes())
    assert all(part in text for part in ("ptr noalias", "!DILocation", '"gfx1100"'))


def write_database(folder, entries):
    (folder / "compile_commands.json").write_text(json.dumps(entries), encoding="utf-8-sig")


def test_a_faulty_entry_does_not_hide_the_others(tmp_path):
    write_database(
        tmp_path,
        [
            {"directory": "sub", "file": "../a.hip", "command": "hipcc '-DX=1 2' -c ../a.hip"},
            {"directory": "/b", "file": "b.hip", "arguments": ["hipcc", "-DX=1 2", "-c", "b.hip"]},
            {"directory": "/b", "file": "c.hip", "command": "hipcc 'open"},
            {"directory": "/b", "file": "d.hip"},
            7,
        ],
    )
    a, b, *faulty = read_database(tmp_path, Limits())
    assert (a.file, b.file) == (str(tmp_path / "a.hip"), "/b/b.hip")
    assert a.command.options[0] == b.command.options[0] == ("-DX=1 2",)
    assert [type(entry.command) for entry in faulty] == [IrscanError] * 3
    assert faulty[2].file.endswith("entry 5")


@pytest.mark.parametrize(("text", "message"), [(None, "CMAKE_EXPORT"), ("[{", "not valid JSON"), ("{}", "list")])
def test_a_faulty_database(tmp_path, text, message):
    if text:
        (tmp_path / "compile_commands.json").write_text(text)
    with pytest.raises(IrscanError, match=rf"compile_commands\.json: .*{message}"):
        read_database(tmp_path, Limits())


def test_units_are_sorted_deduplicated_and_chosen_by_path(tmp_path):
    lines = {
        "z/z.hip": ["hipcc --offload-arch=gfx90a,gfx942 -c z/z.hip"],
        "a.hip": ["hipcc -c a.hip -o static.o", "hipcc -c a.hip -o shared.o", "hipcc -DOTHER -c a.hip"],
        "host.cpp": ["g++ -c host.cpp"],
    }
    write_database(tmp_path, [{"directory": ".", "file": f, "command": c} for f in lines for c in lines[f]])
    sources = build_sources(tmp_path, RunSettings())
    assert [(Path(source.label).name, len(source.steps)) for source in sources] == [("a.hip", 2), ("z.hip", 2)]
    assert [source.label for source in build_sources(tmp_path, RunSettings(), [str(tmp_path / "z")])] == [
        sources[1].label
    ]
    with pytest.raises(IrscanError, match="no entry"):
        build_sources(tmp_path, RunSettings(), ["elsewhere.hip"])
