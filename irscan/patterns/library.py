"""Finds and loads the built-in pattern files and the user's own."""

from collections.abc import Sequence
from functools import lru_cache
from pathlib import Path

from irscan.errors import PatternError
from irscan.patterns.model import Patterns

SUFFIX = ".irp"
_MAX_FILE_BYTES = 1 << 20


def _builtin_folder() -> Path:
    installed = Path(__file__).with_name("builtin")
    return installed if installed.is_dir() else Path(__file__).parents[2] / "patterns"


def pattern_files(paths: Sequence[Path] = ()) -> list[Path]:
    """The built-in files, then those named or lying in a named folder, in the order in which they apply."""
    files = []
    for path in (_builtin_folder(), *paths):
        if not path.is_dir():
            files.append(path)
        elif found := sorted(file for file in path.iterdir() if file.suffix.lower() == SUFFIX):
            files += found
        else:
            raise PatternError(f"{path}: this folder holds no {SUFFIX} file")
    return list({file.resolve(): file for file in files}.values())


def load_patterns(paths: Sequence[Path] = ()) -> Patterns:
    """All patterns together. Where two give a call a meaning, the later one holds."""
    combined = Patterns()
    for file in pattern_files(paths):
        part = _parse(_read(file), str(file))
        combined.meanings += part.meanings
        combined.targets += part.targets
        combined.rules += part.rules
    return combined


def _read(file: Path) -> str:
    try:
        if file.stat().st_size > _MAX_FILE_BYTES:
            raise PatternError(f"{file}: a pattern file may hold at most {_MAX_FILE_BYTES} bytes")
        return file.read_text(encoding="utf-8-sig")
    except OSError as error:
        raise PatternError(f"{file}: {error.strerror}") from None
    except UnicodeDecodeError:
        raise PatternError(f"{file}: not UTF-8 text") from None


@lru_cache(maxsize=64)
def _parse(text: str, name: str) -> Patterns:
    from irscan.patterns.parser import parse_patterns

    return parse_patterns(text, name)
