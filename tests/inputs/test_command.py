"""Reading compile commands, and asking the compiler what they do."""

import argparse
import json
import random
import shlex
from pathlib import Path

import pytest
from artifacts import hip_command
from toolbox import require

from irscan.cli import cc
from irscan.core.errors import IrscanError
from irscan.core.limits import Limits
from irscan.inputs.command import CompileCommand
from irscan.inputs.database import read_database
from irscan.inputs.jobs import ask_driver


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


@pytest.mark.parametrize("prefix", ["env -u A B=c", "B=c env -u A ccache", "env -u A -- env B=c"])
def test_the_environment_before_the_compiler_is_kept(prefix):
    assert parse(f"{prefix} hipcc -c k.hip").with_flags("-w") == ["env", "-u", "A", "B=c", "hipcc", "-c", "k.hip", "-w"]


def test_every_flag_of_the_launcher_is_stripped_with_its_value():
    parser = argparse.ArgumentParser(add_help=False)
    cc.add_arguments(parser)
    for action in parser._actions:
        for flag in action.option_strings:
            value = "" if action.nargs == 0 else "value"
            assert parse(f"irscan cc {flag} {value} hipcc -c k.hip") == parse("hipcc -c k.hip"), flag


@pytest.mark.parametrize(
    ("flags", "expected"),
    [
        ("-x hip --offload-arch=gfx90a:xnack+,gfx942 -c a.cpp", [("a.cpp", "gfx90a:xnack+"), ("a.cpp", "gfx942")]),
        ("--offload-arch=gfx90a,gfx942 --no-offload-arch=gfx90a -save-temps -c -- k.hip", [("k.hip", "gfx942")]),
        ("--offload-arch=gfx942 -xhip -c a.cpp -x none b.cpp -MD -MT k.cu", [("a.cpp", "gfx942")]),
        ("-target amdgcn-amd-amdhsa -mcpu=gfx942 -c k.cl", [("k.cl", "gfx942")]),
        ("-c a.cpp -o k.hip", []),
        ("--cuda-host-only -c k.hip", []),
        ("-E k.hip", []),
        ("-M k.hip", []),
        ("--version", []),
    ],
)
def test_the_driver_says_what_is_compiled_for_a_device(tmp_path, flags, expected):
    for name in ("a.cpp", "b.cpp", "k.hip", "k.cl"):
        (tmp_path / name).touch()
    plan = ask_driver(parse(f"{require('clang-22')} -nogpulib -nogpuinc {flags}", tmp_path))
    assert [(job.source, job.arch) for job in plan.device_jobs] == expected


@pytest.mark.parametrize(
    ("flags", "expected"),
    [("", False), ("-g", True), ("-g -g0", False), ("-Xarch_host -g", False), ("-Xarch_device -g1", True)],
)
def test_source_lines(tmp_path, flags, expected):
    (tmp_path / "k.hip").touch()
    (job,) = ask_driver(
        CompileCommand.parse(hip_command("k.hip", *flags.split(), archs=["gfx942"]), tmp_path)
    ).device_jobs
    assert (job.has_source_lines, job.for_analysis().has_source_lines) == (expected, True)


def test_response_files_nest_and_may_come_from_windows(tmp_path):
    (tmp_path / "outer.rsp").write_bytes(b'\xef\xbb\xbf-x hip\r\n"-Imy dir" @inner.rsp\r\n')
    (tmp_path / "inner.rsp").write_text('-DA=\'"x y"\' -DB=\\"z\\" é.cpp')
    expected = ["cc", "-x", "hip", "-Imy dir", '-DA="x y"', '-DB="z"', "é.cpp", "-c"]
    assert parse("cc @outer.rsp -c", tmp_path).with_flags() == expected


def test_any_word_survives_a_response_file(tmp_path):
    generator = random.Random(1)
    words = ["-D" + "".join(generator.choices("a é'\"\\\t#$@", k=generator.randrange(8))) + "x" for _ in range(300)]
    quoted = []
    for word in words:
        quote = generator.choice(["", "'", '"'])
        special = f"\\{quote}" if quote else "\\'\" \t"
        quoted.append(quote + "".join(f"\\{c}" if c in special else c for c in word) + quote)
    (tmp_path / "flags").write_text("\n".join(quoted))
    assert parse("cc @flags", tmp_path).with_flags() == ["cc", *words]


@pytest.mark.parametrize(
    ("text", "message"), [("@flags", "may include itself"), ("@gone", "gone"), ('"a', "never closed")]
)
def test_faulty_response_files(tmp_path, text, message):
    (tmp_path / "flags").write_text(text)
    with pytest.raises(IrscanError, match=message):
        parse("cc @flags", tmp_path)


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
    assert a.command.words[0] == b.command.words[0] == "-DX=1 2"
    assert [type(entry.command) for entry in faulty] == [IrscanError] * 3
    assert faulty[2].file.endswith("entry 5")


@pytest.mark.parametrize(("text", "message"), [(None, "CMAKE_EXPORT"), ("[{", "not valid JSON"), ("{}", "list")])
def test_a_faulty_database(tmp_path, text, message):
    if text:
        (tmp_path / "compile_commands.json").write_text(text)
    with pytest.raises(IrscanError, match=rf"compile_commands\.json: .*{message}"):
        read_database(tmp_path, Limits())
