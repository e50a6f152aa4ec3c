"""Runs irscan's commands in the test's own process, and writes the builds that they are given."""

import json
from pathlib import Path

import pytest
from artifacts import LAUNCH_API, hip_command

from irscan.cli.main import main

ONE_ARCH = {"archs": ["gfx942"]}

# What `<<<>>>` needs from the HIP headers.
LAUNCHING = f"""{LAUNCH_API}
extern "C" int __hipPushCallConfiguration(dim3, dim3, size_t = 0, void* = 0);
"""


@pytest.fixture
def irscan(capfd, tmp_path, monkeypatch):
    """Runs the command in this process, which is quicker, and returns its exit code, stdout and stderr."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("IRSCAN_CACHE_DIR", str(tmp_path / ".cache"))
    monkeypatch.setenv("HIP_PLATFORM", "amd")
    monkeypatch.setattr("irscan.cli.main._prepare_process", lambda: None)

    def run_in_place_of_launcher(arguments):
        from irscan.driver.build.launcher import run_in_terminal

        raise SystemExit(run_in_terminal(arguments))

    monkeypatch.setattr("irscan.cli.cc._become", run_in_place_of_launcher)
    # Workers are forked, so each would otherwise load the analyses anew.
    import irscan.launches
    import irscan.scan.machine_code
    import irscan.scan.module  # noqa: F401

    def run(*arguments):
        try:
            code = main(list(map(str, arguments)))
        except SystemExit as stop:
            code = stop.code
        return code, *capfd.readouterr()

    return run


@pytest.fixture
def report_of(irscan):
    """The exit code and the JSON report of `irscan check`."""

    def run(*arguments):
        code, out, err = irscan("check", "--format", "json", "-j1", *arguments)
        assert out, err
        return code, json.loads(out)

    return run


def statuses(report):
    return [(result["path"], result["status"]) for result in report["inputs"]]


def errors(report):
    """The rule and the file's name of each."""
    failing = (finding for finding in report["findings"] if finding["severity"] == "error")
    return [(finding["rule"], Path(finding["location"]["file"] or "").name) for finding in failing]


def write_files(folder, files):
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)


def write_database(folder, commands):
    """`commands` gives each file's command, as words or as one line."""
    entries = [
        {"directory": str(folder), "file": file, "command" if isinstance(command, str) else "arguments": command}
        for file, command in commands.items()
    ]
    (folder / "compile_commands.json").write_text(json.dumps(entries))


def write_build(folder, files, *flags, **options):
    """The files, and a database that compiles those that end in .hip."""
    write_files(folder, files)
    options = ONE_ARCH | options
    units = (name for name in files if name.endswith(".hip"))
    write_database(folder, {name: hip_command(name, "-c", *flags, **options) for name in units})
