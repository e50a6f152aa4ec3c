"""The labelled kernels in tests/cases: their labels, and how to compile them."""

import re
import subprocess
from dataclasses import dataclass
from pathlib import Path

from toolbox import CASES, STAGES, require

_LANGUAGES = {
    ".hip": "-x hip -nogpulib -nogpuinc --cuda-device-only --offload-arch={}",
    ".cu": "-x cuda -nogpulib -nogpuinc --cuda-device-only --cuda-feature=+ptx80 --offload-arch={}",
    ".cl": "-x cl -cl-std=CL2.0 -nogpulib --target=amdgcn-amd-amdhsa -mcpu={}",
}
# These need their host code, or an assembler, and have tests of their own.
_OTHER_FOLDERS = ("launch", "machine")


@dataclass(frozen=True)
class Case:
    path: Path

    def __str__(self):
        return self.path.relative_to(CASES).with_suffix("").as_posix()

    def header(self, key):
        """The items of the line `// KEY: a, b`."""
        found = re.search(rf"^// {key}: (.*)$", self.path.read_text(), re.MULTILINE)
        return found[1].split(", ") if found else []

    @property
    def rules(self):
        return set(self.header("expect")) - {"none"}

    @property
    def wanted(self):
        """Line, severity and rule for each item of the comments `// want: error RULE, ...`."""
        lines = enumerate(self.path.read_text().split("\n"), 1)
        marks = ((number, line.partition("// want: ")[2]) for number, line in lines)
        return {(number, *item.split()) for number, mark in marks if mark for item in mark.split(", ")}

    @property
    def block_sizes(self):
        """What `// flags: --block-size N` gives, for languages that cannot state an exact size."""
        return tuple(("*", (int(flag.removeprefix("--block-size ")), 1, 1)) for flag in self.header("flags"))

    def build(self, out, *, clang="clang-22", stage="frontend", debug="-gline-tables-only"):
        language = _LANGUAGES[self.path.suffix].format(*self.header("arch")).split()
        flags = [*language, *STAGES[stage], *filter(None, [debug]), f"-I{CASES}", "-w", "-c", "-emit-llvm"]
        subprocess.run([require(clang), *flags, self.path, "-o", out], check=True)
        return out


ALL_CASES = [
    Case(path)
    for path in sorted(CASES.rglob("*"))
    if path.suffix in _LANGUAGES and path.parent.name not in _OTHER_FOLDERS
]
