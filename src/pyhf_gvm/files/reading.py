"""Get the content of a file, or of standard input, up to a stated size."""

import gzip
import sys
import zlib
from collections.abc import Iterable
from os import PathLike
from pathlib import Path
from typing import Any

from pyhf_gvm.errors import InputError

FilePath = str | PathLike[str]
MEGABYTE = 10**6


def display_name(path: FilePath) -> str:
    """What messages call the file."""
    return "standard input" if path == "-" else str(path)


def display_names(paths: Iterable[FilePath]) -> str:
    return ", ".join(map(display_name, paths))


def is_gzipped(path: FilePath) -> bool:
    return Path(path).suffix.lower() == ".gz"


def require_size(size: int, megabytes: int, kind: str) -> None:
    """Refuse content past its limit."""
    if size > megabytes * MEGABYTE:
        raise InputError(f"the file is larger than {megabytes} MB, the limit for {kind}.")


def read_bytes(path: FilePath, megabytes: int, kind: str) -> bytes:
    """The content of a file, or of standard input for "-". A .gz file is unpacked, within the same limit."""
    content = bytearray()
    try:
        if path != "-":
            require_size(Path(path).stat().st_size, megabytes, kind)
        opener: Any = gzip.open if is_gzipped(path) else open
        stream = sys.stdin.buffer if path == "-" else opener(path, "rb")
        try:
            # In pieces, as a pipe has no size to check beforehand.
            while piece := stream.read(MEGABYTE):
                content += piece
                require_size(len(content), megabytes, kind)
        finally:
            if path != "-":
                stream.close()
    except InputError:
        raise
    except (OSError, ValueError, EOFError, zlib.error) as error:
        raise InputError(f"the file cannot be read: {getattr(error, 'strerror', None) or error}.") from None
    return bytes(content)


def as_text(content: bytes) -> str:
    """UTF-8, with or without a byte-order mark."""
    try:
        return content.decode("utf-8-sig")
    except UnicodeDecodeError as error:
        line = content.count(b"\n", 0, error.start) + 1
        raise InputError(f"line {line} is not UTF-8 text. Save the file as UTF-8.") from None
