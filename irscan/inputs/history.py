"""Asks git what has changed since a commit."""

import os
from dataclasses import dataclass
from difflib import SequenceMatcher
from functools import cached_property
from pathlib import Path

from irscan.core.errors import IrscanError
from irscan.core.programs import run_program


@dataclass(frozen=True)
class Change:
    """One file, by its real paths. It has no `old_path` if it was added, and no `new_path` if it was deleted."""

    old_path: Path | None
    new_path: Path | None
    root: Path
    commit: str

    @cached_property
    def old_contents(self) -> bytes:
        assert self.old_path
        return _git(self.root, "cat-file", "--filters", f"{self.commit}:{self.old_path.relative_to(self.root)}")

    @cached_property
    def kept_lines(self) -> dict[int, int]:
        """The number that each line has now, unless it was edited. Spacing does not count."""
        if not (self.old_path and self.new_path):
            return {}
        old, new = (
            [b"".join(line.split()) for line in text.splitlines()]
            for text in (self.old_contents, self.new_path.read_bytes())
        )
        blocks = SequenceMatcher(None, old, new).get_matching_blocks()
        return {first + n: second + n for first, second, size in blocks for n in range(1, size + 1)}


def changes_since(reference: str, folder: Path) -> list[Change]:
    """From where HEAD's history left `reference`, to the work tree that holds `folder`, untracked files included."""
    try:
        root = Path(os.fsdecode(_git(folder, "rev-parse", "--show-toplevel").removesuffix(b"\n"))).resolve()
    except IrscanError as error:
        raise IrscanError(f"--changed-since needs a git work tree: {error}") from None
    try:
        commit = _git(root, "merge-base", "--end-of-options", reference, "HEAD").decode().strip()
    except IrscanError:
        raise IrscanError(
            f"--changed-since: git knows no commit that '{reference}' and HEAD share; "
            "a shallow clone needs the history of both (fetch-depth: 0)"
        ) from None
    changes = []
    fields = iter(_fields(root, "diff", "--name-status", "-z", "--find-renames", "--no-relative", commit, "--"))
    for status in fields:
        first = root / next(fields)
        second = root / next(fields) if status[0] in "RC" else first
        changes.append(Change(None if status[0] in "AC" else first, None if status == "D" else second, root, commit))
    untracked = _fields(root, "ls-files", "-z", "--others", "--exclude-standard")
    return changes + [Change(None, root / name, root, commit) for name in untracked]


def _fields(root: Path, *arguments: str) -> list[str]:
    return os.fsdecode(_git(root, *arguments)).split("\0")[:-1]


def _git(folder: Path, *arguments: str) -> bytes:
    return run_program(["git", *arguments], cwd=folder)
