"""Finds and loads the built-in pattern files and the user's own."""

from collections.abc import Sequence
from contextlib import suppress
from functools import cache, lru_cache
from pathlib import Path

from irscan.core.cache import Cache, digest, files_digest
from irscan.core.errors import PatternError
from irscan.patterns.model import Patterns
from irscan.patterns.stored import decode, encode
from irscan.version import __version__

SUFFIX = ".irp"
# Many times the built-in files; a larger one is some other kind of file.
_MAX_FILE_BYTES = 1 << 20

_SHIPPED = Cache(Path(__file__).with_name("parsed"))
"""The compiled wheel has the built-in files in it, already parsed."""
_cache: Cache | None = None


def keep_parsed_in(chosen: Cache | None) -> None:
    """Where this process keeps parsed files. Building the parser would be a quarter of a small scan's time."""
    global _cache
    _cache = chosen


def ship_parsed() -> None:
    """For the build: puts the parsed built-in files into the package."""
    keep_parsed_in(_SHIPPED)
    load_patterns()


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
        part = _parse(_read(file), file.name if file.parent == _builtin_folder() else str(file))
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
    key = digest("patterns", _language_digest(), name, text)
    if entry := _SHIPPED.get(key) or (_cache and _cache.get(key)):
        patterns: Patterns = decode(entry)
        return patterns

    from irscan.patterns.parser import parse_patterns

    patterns = parse_patterns(text, name)
    if _cache:
        # A long chain of operators is deeper than JSON can hold; such a file is parsed each time.
        with suppress(RecursionError):
            _cache.put(key, encode(patterns))
    return patterns


@cache
def _language_digest() -> str:
    """Changes with the grammar and the model, even while the version number stays."""
    files = sorted(file for file in Path(__file__).parent.iterdir() if file.suffix in (".py", ".lark"))
    return digest(__version__, files_digest(files))
