"""The build hook of the compiled wheel, which `HATCH_BUILD_HOOKS_ENABLE=1` switches on.

It compiles the hot modules with mypyc, and parses the built-in patterns.
"""

import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface

# One library a module, so that the C compiler can use every core.
SETUP = """
from mypyc.build import mypycify
from setuptools import setup

modules = mypycify({arguments!r}, opt_level="1", debug_level="0", separate=True)
setup(name="irscan", packages=[], ext_modules=modules)
"""
PARSE_PATTERNS = "from irscan.patterns import library; library.ship_parsed()"


class CompileHook(BuildHookInterface):
    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        """Works on a copy, since compiled modules in a checkout would hide each later edit of their source."""
        if version == "editable":
            raise ValueError("an editable install cannot be compiled; unset HATCH_BUILD_HOOKS_ENABLE")
        self._folder = tempfile.TemporaryDirectory()
        copy = Path(self._folder.name)
        for folder in ("irscan", "patterns"):
            shutil.copytree(Path(self.root) / folder, copy / folder)
        subprocess.run([sys.executable, "-c", PARSE_PATTERNS], cwd=copy, check=True)
        build_data["force_include"][str(copy / "irscan" / "patterns" / "parsed")] = "irscan/patterns/parsed"
        found = {
            path.relative_to(copy) for pattern in self.config["modules"] for path in copy.glob(f"irscan/{pattern}")
        }
        modules = sorted(str(path) for path in found if path.name != "__init__.py")
        (copy / "setup.py").write_text(SETUP.format(arguments=["--ignore-missing-imports", *modules]))
        build = ["build_ext", "--build-lib", "made", "--parallel", str(os.cpu_count() or 1)]
        subprocess.run([sys.executable, "setup.py", "--quiet", *build], cwd=copy, check=True)
        for path in (copy / "made").rglob("*.so"):
            build_data["force_include"][str(path)] = str(path.relative_to(copy / "made"))
        build_data["pure_python"], build_data["infer_tag"] = False, True

    def finalize(self, version: str, build_data: dict[str, Any], artifact_path: str) -> None:
        self._folder.cleanup()
