"""irscan works once installed, with the checkout out of reach."""

import json
import os
import shutil
import subprocess
import sys
import sysconfig
import venv

import pytest
from toolbox import ROOT, SAMPLES, require

NOT_SOURCE = shutil.ignore_patterns(".*", "__pycache__")


def run(*command, cwd, check=True):
    environment = {name: value for name, value in os.environ.items() if not name.startswith(("PYTHON", "GIT_"))}
    done = subprocess.run(command, cwd=cwd, env=environment, capture_output=True, text=True, timeout=300)
    assert not check or done.returncode == 0, done.stdout + done.stderr
    return done


def as_wheel(checkout):
    """Through the source archive, as a release is built."""
    run(sys.executable, "-m", "build", "--no-isolation", cwd=checkout)
    [wheel] = (checkout / "dist").glob("*.whl")
    return wheel


def as_git_url(checkout):
    git = [
        require("git"),
        "-c",
        "user.name=test",
        "-c",
        "user.email=test@example.invalid",
        "-c",
        "commit.gpgsign=false",
    ]
    for arguments in (["init"], ["add", "."], ["commit", "--no-verify", "-m", "Test"]):
        run(*git, *arguments, cwd=checkout)
    return f"git+{checkout.as_uri()}"


@pytest.mark.parametrize("package", [as_wheel, as_git_url])
def test_an_installed_irscan_scans_the_sample(tmp_path, package):
    checkout, prefix, work = tmp_path / "checkout", tmp_path / "venv", tmp_path / "work"
    for folder in ("irscan", "patterns"):
        shutil.copytree(ROOT / folder, checkout / folder, ignore=NOT_SOURCE)
    for file in [ROOT / "pyproject.toml", ROOT / "README.md", ROOT / ".gitignore", *ROOT.glob("LICENSE*")]:
        shutil.copy(file, checkout)
    shutil.copytree(SAMPLES, work / "samples")

    # The new environment borrows this one's libraries, so the test needs no network. A folder that is named in a .pth
    # file comes after the environment's own, and its editable installs are not followed.
    venv.create(prefix)
    python = prefix / "bin" / "python"
    [site_packages] = prefix.glob("lib/python*/site-packages")
    libraries = {sysconfig.get_path("purelib"), sysconfig.get_path("platlib")}
    (site_packages / "libraries.pth").write_text("\n".join(libraries))
    offline = ["--no-index", "--no-deps", "--no-build-isolation", "--no-cache-dir", "--ignore-installed"]
    run(python, "-m", "pip", "install", *offline, package(checkout), cwd=work)
    shutil.rmtree(checkout)

    assert run(python, "-c", "import irscan; print(irscan.__file__)", cwd=work).stdout.startswith(str(site_packages))
    command = [prefix / "bin" / "irscan", "check", "--no-cache", "--format", "json", "samples/ir/reduce.bc"]
    done = run(*command, cwd=work, check=False)
    assert (done.returncode, done.stderr) == (1, "")
    assert [finding["rule"] for finding in json.loads(done.stdout)["findings"]] == ["noalias-lds"]
