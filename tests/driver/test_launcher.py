"""Gating a build, through `irscan cc` and through `irscan check -p`."""

import io
import json
import re
import shutil
import subprocess
import sys

import pytest
from artifacts import HIPCC_ENVIRONMENT, faulty_source, hip_command, run, script
from commands import ONE_ARCH, write_files
from elftools.elf.elffile import ELFFile
from toolbox import CASES, ROOT, require, run_cli

RULE = ("--select", "noalias-lds")


@pytest.fixture(autouse=True)
def _in_own_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name, value in HIPCC_ENVIRONMENT.items():
        monkeypatch.setenv(name, value)


def findings(*arguments):
    done = run_cli(*arguments, "--format", "json")
    assert done.returncode in (0, 1), done.stderr
    return json.loads(done.stdout)["findings"]


def snapshot(folder):
    return {path: (path.stat().st_mtime_ns, path.stat().st_size) for path in folder.rglob("*")}


def test_the_cmake_example_fails_is_fixed_and_passes(tmp_path):
    project, build = shutil.copytree(ROOT / "examples" / "cmake", tmp_path / "my project"), tmp_path / "build"
    launcher = script(tmp_path / "bin" / "irscan", f'exec "{sys.executable}" -m irscan "$@"')
    cmake = require("cmake")
    # hipcc takes seconds over each of CMake's probes.
    configure = [cmake, "-S", project, "-B", build, f"-DIRSCAN={launcher}", "-DCMAKE_CXX_COMPILER_FORCED=ON"]
    run(*configure, f"-DCMAKE_CXX_COMPILER={require('hipcc')}")

    failed = subprocess.run([cmake, "--build", build], capture_output=True, text=True, timeout=300)
    assert failed.returncode != 0
    assert "reduce.hip:6" in failed.stderr
    assert "[noalias-lds]" in failed.stderr
    assert not list(build.rglob("reduce.hip.o"))

    run(*configure, f"-DIRSCAN_FLAGS=--collect={tmp_path / 'reports'}")
    run(cmake, "--build", build)
    before = snapshot(build)
    collected = findings("merge", "reports")
    assert [finding["rule"] for finding in collected] == ["noalias-lds"]
    assert findings("check", "-p", build) == collected
    assert snapshot(build) == before

    source = (project / "reduce.hip").read_text()
    assert run_cli("check", "-p", build, "--fix").returncode == 1
    assert (project / "reduce.hip").read_text() == source.replace("float* __restrict__ partial", "float* partial")
    run(*configure, "-DIRSCAN_FLAGS=--keep-ir")
    run(cmake, "--build", build)
    assert (build / "libreduce.a").exists()
    assert findings("check", build) == []


def test_the_launcher_of_cmakes_hip_language(tmp_path):
    # CMake insists on the HIP runtime's package, which a library that is never linked does not need.
    package = tmp_path / "rocm/lib/cmake/hip-lang/hip-lang-config.cmake"
    package.parent.mkdir(parents=True)
    package.touch()
    lists = "cmake_minimum_required(VERSION 3.21)\nproject(k LANGUAGES HIP)\nadd_library(k STATIC k.hip)\n"
    (tmp_path / "CMakeLists.txt").write_text(lists)
    (tmp_path / "k.hip").write_text(faulty_source())
    settings = {
        "HIP_COMPILER": require("clang-22"),
        "HIP_COMPILER_ROCM_ROOT": tmp_path / "rocm",
        "HIP_COMPILER_LAUNCHER": f"{sys.executable};-m;irscan;cc",
        "HIP_FLAGS": f"-nogpulib -nogpuinc -I{CASES}",
        "HIP_ARCHITECTURES": "gfx90a;gfx1100",
        "TRY_COMPILE_TARGET_TYPE": "STATIC_LIBRARY",
        "EXPORT_COMPILE_COMMANDS": "ON",
    }
    run(require("cmake"), "-B", "build", *(f"-DCMAKE_{name}={value}" for name, value in settings.items()))
    failed = subprocess.run(["cmake", "--build", "build"], capture_output=True, text=True, timeout=300)
    assert (failed.returncode != 0, failed.stderr.count("[noalias-lds]")) == (True, 1)
    assert run_cli("check", "-p", "build", "--fix").returncode == 1
    run("cmake", "--build", "build")


def test_the_workflow_example_annotates_the_defect(tmp_path):
    workflow = (ROOT / "examples" / "github-actions" / "irscan.yml").read_text()
    (arguments,) = re.findall(r"run: \S+/bin/irscan (.*)", workflow)
    for folder in (".git", "build", "src"):
        (tmp_path / folder).mkdir()
    (tmp_path / "src/k.hip").write_text(faulty_source())
    command = hip_command("../src/k.hip", "-c", archs=["gfx942"])
    entry = {"directory": str(tmp_path / "build"), "file": "../src/k.hip", "arguments": command}
    (tmp_path / "build/compile_commands.json").write_text(json.dumps([entry]))
    done = run_cli(*arguments.split())
    assert done.returncode == 1
    assert done.stdout.startswith("::error file=src/k.hip,line=6,")


def sections(data):
    return {section.name: section.data() for section in ELFFile(io.BytesIO(data)).iter_sections() if section["sh_size"]}


def code_object(path, arch):
    """The sections of the device's ELF file, as clang's own tool finds it in the object."""
    path.with_suffix(".hipfb").write_bytes(sections(path.read_bytes())[".hip_fatbin"])
    bundler = [require("clang-offload-bundler-22"), "--type=o", f"--input={path.with_suffix('.hipfb')}"]
    (target,) = [name for name in run(*bundler, "--list").split() if name.endswith(arch)]
    run(*bundler, "--unbundle", f"--targets={target}", f"--output={path.with_suffix('.co')}")
    return sections(path.with_suffix(".co").read_bytes())


@pytest.mark.parametrize(
    ("compiler", "flags"),
    [
        ("hipcc", ()),
        ("clang-19", ("--offload-compress",)),
        ("clang-22", ("--offload-compress",)),
        ("clang-22", ("-g",)),
    ],
)
def test_the_machine_code_is_the_same_and_the_source_is_parsed_once(tmp_path, compiler, flags):
    if compiler == "hipcc":
        shutil.copy(ROOT / "examples" / "cmake" / "reduce.hip", "k.hip")
        command = [require("hipcc"), "--offload-arch=gfx90a", "k.hip"]
    else:
        (tmp_path / "k.hip").write_text(faulty_source())
        command = hip_command("k.hip", *flags, clang=compiler, archs=["gfx1100", "gfx90a"])
    # Otherwise a symbol's name depends on the command line, and its length moves the sections.
    command += ["-cuid=fixed", "-fPIC", "-c"]
    run(*command, "-o", "plain.o")
    counted = script(tmp_path / compiler, f'echo "$@" >> calls; exec {command[0]} "$@"')
    done = run_cli("cc", *RULE, "--fail-on", "never", counted, *command[1:], "-o", "checked.o")
    assert (done.returncode, done.stdout) == (0, "")
    assert "[noalias-lds]" in done.stderr
    assert ["-###" in call for call in (tmp_path / "calls").read_text().splitlines()] == [True, False]

    plain, checked = (code_object(tmp_path / name, "gfx90a") for name in ("plain.o", "checked.o"))
    assert checked.keys() == plain.keys()
    assert [name for name in (".text", ".rodata", ".note", ".dynsym") if checked[name] != plain[name]] == []
    plain, checked = (sections((tmp_path / name).read_bytes()) for name in ("plain.o", "checked.o"))
    # The emptied sections keep their names and symbols.
    assert {name for name in plain | checked if checked[name] != plain[name]} <= {".hip_fatbin", ".strtab", ".symtab"}
    assert run("nm", "-j", "checked.o") == run("nm", "-j", "plain.o")
    run(require("ld"), "-shared", "checked.o", "-o", "libk.so")
    assert checked[".hip_fatbin"] in (tmp_path / "libk.so").read_bytes()


@pytest.mark.parametrize(
    ("clang", "flags"),
    [
        ("clang-22", "-c -fgpu-rdc -o k.o"),
        ("clang-23", "-c -fgpu-rdc -o k.o"),
        ("clang-22", "-c --offload-compress --offload-new-driver"),
        ("clang-22", "-c -save-temps -o k.o"),
        ("clang-22", "-c -o /dev/null"),
        ("clang-22", "-c -flto -o k.o"),
        ("clang-22", "-c other.hip"),
        ("clang-22", "-c -O0 -g -o k.o"),
        ("clang-23", "-S -emit-llvm --cuda-device-only -o k.o"),
    ],
)
def test_other_ways_to_compile(irscan, tmp_path, clang, flags):
    write_files(tmp_path, {"k.hip": faulty_source(), "other.hip": ""})
    command = hip_command("k.hip", *flags.split(), clang=clang, **ONE_ARCH)
    code, _, err = irscan("cc", *RULE, "--format=oneline", "--", *command)
    assert (code, "k.hip:6:" in err) == (1, True)
    assert not list(tmp_path.glob("k.o*"))


def test_a_clean_unit_is_silent_and_a_compile_error_is_the_compilers(tmp_path):
    (tmp_path / "k.hip").write_text(faulty_source(restrict=""))
    done = run_cli("cc", *hip_command("k.hip", "-c", "-Werror"))
    assert (done.returncode, done.stdout, done.stderr, (tmp_path / "k.o").exists()) == (0, "", "", True)
    (tmp_path / "k.hip").write_text("#error not today")
    done = run_cli("cc", *hip_command("k.hip", "-c"))
    assert done.returncode == 1
    assert "not today" in done.stderr
    assert "irscan" not in done.stderr


@pytest.mark.parametrize("flags", ["-c", "-c -flto"])
def test_a_compile_error_is_the_compilers_also_where_the_check_comes_first(irscan, tmp_path, flags):
    write_files(tmp_path, {"k.hip": "#error not today"})
    code, _, err = irscan("cc", *hip_command("k.hip", *flags.split(), **ONE_ARCH))
    assert (code, "not today" in err, "irscan" in err) == (1, True, False)


def test_a_source_from_standard_input_is_both_checked_and_compiled(tmp_path):
    command = ["cc", *RULE, *hip_command("-", "-c", "--cuda-device-only", "-o", "k.o", **ONE_ARCH)]
    assert run_cli(*command, input=faulty_source()).returncode == 1
    assert run_cli(*command, input=faulty_source(restrict="")).returncode == 0
    assert b"exchange" in (tmp_path / "k.o").read_bytes()


@pytest.mark.parametrize("archs", [["gfx942"], ["gfx942", "gfx90a"]])
def test_a_device_only_compile_has_its_machine_code_checked_too(irscan, tmp_path, monkeypatch, archs):
    write_files(tmp_path, {"k.hip": faulty_source(restrict="")})
    command = hip_command("k.hip", "-c", "--cuda-device-only", "-Werror", "-o", "k.co", archs=archs)
    assert irscan("cc", *command) == (0, "", "")
    assert b"BC\xc0\xde" not in (tmp_path / "k.co").read_bytes()
    monkeypatch.setattr("irscan.scan.machine_code.scan_machine_code", None)
    assert (irscan("cc", "--no-cache", *command)[0], (tmp_path / "k.co").exists()) == (2, False)


def test_a_killed_launcher_leaves_no_object(tmp_path):
    write_files(tmp_path, {"k.hip": faulty_source(), "k.o": "from the last build"})
    killer = script(tmp_path / "killer", '"$@"; case "$*" in *"-###"*) ;; *) kill -9 $PPID;; esac')
    assert run_cli("cc", killer, *hip_command("k.hip", "-c", **ONE_ARCH)).returncode == -9
    assert [path.name for path in tmp_path.glob("k.o*")] == ["k.o-unchecked"]


@pytest.mark.parametrize(
    "flags",
    ["-MD", "-MMD -MT other -MF out/k.dep", "-g -gsplit-dwarf", "-gz -ftime-trace", "--offload-new-driver", "-flto"],
)
def test_the_build_gets_the_files_that_it_asked_for(irscan, tmp_path, flags):
    write_files(tmp_path, {"k.hip": faulty_source(restrict="")})
    command = hip_command("k.hip", "-c", "-fPIC", "-cuid=fixed", "-o", "out/k.hip.o", *flags.split(), **ONE_ARCH)

    def made(compile_with):
        (tmp_path / "out").mkdir()
        compile_with(*command)
        files = {path.name: path.read_bytes() for path in (tmp_path / "out").iterdir()}
        shutil.rmtree("out")
        return files

    plain, checked = made(run), made(lambda *words: irscan("cc", *RULE, *words))
    assert checked.keys() == plain.keys()
    assert [name for name in plain if name.endswith((".d", ".dep")) and checked[name] != plain[name]] == []
    assert len(checked["k.hip.o"]) < 1.3 * len(plain["k.hip.o"])
    (tmp_path / "k.o").write_bytes(checked["k.hip.o"])
    run(require("ld.lld-22"), "-shared", "k.o", "-o", "libk.so")


def test_ccache_still_caches_and_a_hit_is_still_checked(irscan, tmp_path, monkeypatch):
    monkeypatch.setenv("CCACHE_DIR", str(tmp_path / "ccache"))
    write_files(tmp_path, {"k.hip": faulty_source()})
    command = [require("ccache"), *hip_command("k.hip", "-c", "-o", "k.o", "-MD", **ONE_ARCH)]
    assert [irscan("cc", *RULE, *command)[0] for _ in range(2)] == [1, 1]
    assert re.search(r"(direct|preprocessed)_cache_hit\s+1", run("ccache", "--print-stats"))


@pytest.mark.parametrize("flag", ["-ffile-prefix-map={folder}=.", "-fdebug-compilation-dir=/elsewhere"])
def test_findings_name_the_real_file_whatever_the_object_records(irscan, tmp_path, flag):
    write_files(tmp_path, {"my é/k.hip": faulty_source()})
    command = hip_command(tmp_path / "my é/k.hip", "-c", flag.format(folder=tmp_path), **ONE_ARCH)
    assert irscan("cc", *RULE, "--collect=reports", *command)[0] == 0
    (finding,) = json.loads(irscan("merge", "reports", "--format=json")[1])["findings"]
    assert finding["location"]["file"] == str(tmp_path / "my é/k.hip")


def test_a_compiler_that_will_not_say_what_it_does_is_not_taken_on_trust(irscan, tmp_path):
    mute = script(tmp_path / "mute", 'case "$*" in *"-###"*) exit 0;; esac; touch k.o')
    assert (irscan("cc", mute, "-c", "k.cpp")[0], (tmp_path / "k.o").exists()) == (2, False)
    assert (irscan("cc", "--allow-incomplete", mute, "-c", "k.cpp")[0], (tmp_path / "k.o").exists()) == (0, True)


def test_host_units_pass_straight_through(tmp_path):
    compiler = script(tmp_path / "g++", 'printf "%s|" "$@"; exit 7')
    done = run_cli("cc", "--collect", "reports", compiler, "-c", "a b.cpp", "--select", "-o", "a.o")
    assert (done.returncode, done.stdout, done.stderr) == (7, "-c|a b.cpp|--select|-o|a.o|", "")
    assert not (tmp_path / "reports").exists()


def test_the_configuration_is_found_from_the_source(tmp_path):
    for folder in ("source", "build"):
        (tmp_path / folder).mkdir()
    (tmp_path / "source/k.hip").write_text(faulty_source())
    (tmp_path / "source/irscan.toml").write_text('exclude = ["k.hip"]')
    done = run_cli("cc", *hip_command("../source/k.hip", "-c"), cwd=tmp_path / "build")
    assert (done.returncode, done.stderr) == (0, "")


def test_collecting_never_fails_the_build_and_a_rebuild_replaces_the_report(tmp_path):
    command = hip_command("k.hip", "-c", archs=["gfx942"])
    (tmp_path / "k.hip").write_text(faulty_source())
    assert run_cli("cc", "--collect", "reports", "--config", "gone.toml", *command).returncode == 0
    done = run_cli("merge", "reports")
    assert done.returncode == 2
    assert "gone.toml" in done.stdout
    assert run_cli("cc", "--collect", "reports", *command).returncode == 0
    assert run_cli("merge", "reports", "--fix").returncode == 1
    assert run_cli("cc", "--collect", "reports", *command).returncode == 0
    assert run_cli("merge", "reports").returncode == 0
