"""From what a user types to files, and from a file to its bytes."""

import glob
import lzma
import os
import zipfile
import zlib
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import IO

import pyarrow as pa

from shardlearn.errors import InputError

PathLike = str | os.PathLike[str]

_CODECS = {".gz": "gzip", ".bz2": "bz2", ".zst": "zstd", ".lz4": "lz4"}


def find_files(patterns: PathLike | Sequence[PathLike]) -> list[Path]:
    """Each pattern is a file, a glob, or a folder of parts. Matches are sorted by name."""
    files: list[Path] = []
    for pattern in [patterns] if isinstance(patterns, str | os.PathLike) else patterns:
        path = Path(pattern).expanduser()
        if path.is_dir():
            matches = [part for part in path.iterdir() if not part.name.startswith(("_", "."))]
            if any(part.is_dir() for part in matches):
                raise InputError(f"{path} holds folders. Name the files with a glob, such as '{path}/**/*.parquet'.")
        elif path.is_file():
            matches = [path]
        elif path.exists():
            raise InputError(f"{path} is a pipe or a device, and a table is read more than once. Save it to a file.")
        else:
            matches = [Path(match) for match in glob.glob(str(path), recursive=True) if Path(match).is_file()]  # noqa: PTH207
        if not matches:
            raise InputError(f"No file matches {pattern}. Check the path.")
        files += sorted(matches)
    if not files:
        raise InputError("No file was named. Give a path or a glob.")
    return list({file.resolve(): file for file in files}.values())


@contextmanager
def open_bytes(path: Path) -> Iterator[IO[bytes]]:
    """The content of a file, decompressed if its name says so."""
    suffix = path.suffix.lower()
    try:
        if suffix == ".zip":
            with zipfile.ZipFile(path) as archive, archive.open(_only_member(path, archive)) as member:
                yield member
        else:
            with lzma.open(path) if suffix == ".xz" else pa.input_stream(path, _CODECS.get(suffix)) as stream:
                yield stream
    except (OSError, EOFError, lzma.LZMAError, zipfile.BadZipFile, zlib.error) as error:
        raise InputError(
            f"Cannot read {path}: {error}. Check that the file is whole and that its ending is right."
        ) from None


def _only_member(path: Path, archive: zipfile.ZipFile) -> str:
    members = [name for name in archive.namelist() if not name.endswith("/") and not name.startswith("__MACOSX")]
    if len(members) != 1:
        raise InputError(f"{path} holds {len(members)} files. Unpack it, and name the table.")
    return members[0]
