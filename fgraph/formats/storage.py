"""Get the bytes of a file, plain or gzipped, and put its name on whatever is wrong with them."""

from __future__ import annotations

import gzip
import io
import os
import zlib
from collections.abc import Iterator
from contextlib import contextmanager

from fgraph import limits
from fgraph.errors import FgraphError, LimitError
from fgraph.files import PathLike, explained, write_whole
from fgraph.formats.base import FormatError

_CHUNK = 2**22
_MEMORY_PER_BYTE = 8  # the text, its numbers, and the tables made of them


@contextmanager
def reading(path: PathLike) -> Iterator[bytes]:
    """Yield a file's contents; an error raised meanwhile gains the file's name and line."""
    with explained("read", checked_path(path)), open(path, "rb") as file, naming(path):
        zipped = file.peek(2).startswith(b"\x1f\x8b")
        limits.require("bytes in a file", os.fstat(file.fileno()).st_size, limits.MAX_FILE_BYTES)
        yield _contents(gzip.GzipFile(fileobj=file) if zipped else file)


@contextmanager
def naming(path: PathLike) -> Iterator[None]:
    """Put the file's name, and the line if it is known, in front of an error."""
    try:
        yield
    except FgraphError as error:
        line = getattr(error, "line", None)
        text = str(error)  # which may quote a name as long as the file
        text = text if len(text) < 600 else f"{text[:400]} ... {text[-150:]}"
        message = f"{path}{f', line {line}' if line else ''}: {text}"
        raise (
            LimitError(message) if isinstance(error, LimitError) else FormatError(message, line)
        ) from None


def store(path: PathLike, data: bytes) -> None:
    """Write a file whole, gzipped if its name ends in ``.gz``."""
    zipped = checked_path(path).lower().endswith(".gz")
    write_whole(path, _compressed(data) if zipped else data)


def suffix_of(path: PathLike) -> str:
    """Return the ending that tells a file's kind, in lower case and without any ``.gz``."""
    return os.path.splitext(checked_path(path).lower().removesuffix(".gz"))[1]


def checked_path(path: PathLike) -> str:
    """Return a path as a string, refusing anything else."""
    if not isinstance(path, str | os.PathLike) or "\0" in str(path):
        raise FgraphError(f"expected a file's path, got {path!r:.60}")
    return os.fsdecode(path)


def decode(data: bytes) -> str:
    """Return UTF-8 text, without a byte-order mark and with every line ending in ``\\n``."""
    try:
        return io.TextIOWrapper(io.BytesIO(data), encoding="utf-8-sig").read()
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
        raise FormatError("this is not UTF-8 text; save the file as UTF-8", line) from None


def _compressed(data: bytes) -> bytes:
    packed = io.BytesIO()
    with gzip.GzipFile(fileobj=packed, mode="wb", compresslevel=3, mtime=0) as file:
        for start in range(0, len(data), _CHUNK):  # Ctrl-C waits for the running call
            file.write(data[start : start + _CHUNK])
    return packed.getvalue()


def _contents(file: io.BufferedIOBase) -> bytes:
    chunks, size = [], 0
    try:
        while chunk := file.read(_CHUNK):
            size += len(chunk)
            limits.require("bytes once unpacked", size, limits.MAX_FILE_BYTES)
            limits.require_memory("reading the file", _MEMORY_PER_BYTE * size)
            chunks.append(chunk)
    except (EOFError, zlib.error, gzip.BadGzipFile) as error:
        raise FormatError(f"the gzip data is damaged or cut short: {error}") from None
    return b"".join(chunks)
