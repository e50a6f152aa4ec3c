"""Settings for the whole suite. What tests share is in `support`, which is on the import path."""

import sys

import pytest

pytest.register_assert_rewrite("toolbox")

from toolbox import in_ci  # noqa: E402


@pytest.fixture(scope="session", autouse=True)
def _private_environment(tmp_path_factory):
    """Keep tests out of the user's cache, and the user's colour settings out of the tests."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("XDG_CACHE_HOME", str(tmp_path_factory.mktemp("cache")))
        for name in ("IRSCAN_CACHE_DIR", "NO_COLOR", "FORCE_COLOR", "GITHUB_WORKSPACE"):
            patch.delenv(name, raising=False)
        # Without bytecode, each of the hundreds of commands that tests start would compile irscan again.
        if sys.dont_write_bytecode:
            patch.delenv("PYTHONDONTWRITEBYTECODE", raising=False)
            patch.setenv("PYTHONPYCACHEPREFIX", str(tmp_path_factory.mktemp("bytecode")))
        yield


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    """In CI a skip is a failure, however the test asked for it."""
    report = yield
    if report.skipped and in_ci() and not hasattr(report, "wasxfail"):
        report.outcome = "failed"
        report.longrepr = f"no test may skip when CI=true: {report.longrepr[-1]}"
    return report


@pytest.fixture
def project(tmp_path, monkeypatch):
    """An empty checkout, which is also the current folder."""
    root = tmp_path / "project"
    (root / ".git").mkdir(parents=True)
    monkeypatch.chdir(root)
    return root
