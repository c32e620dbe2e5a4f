"""Write a file whole or not at all."""

import gzip
import json
import os
import secrets
import shutil
from pathlib import Path
from typing import Any

from pyhf_gvm.errors import InputError
from pyhf_gvm.files.reading import FilePath, is_gzipped


def json_text(document: Any, indent: int | None = 2) -> str:
    """Strict JSON, which has no NaN or infinity, ending in a new line."""
    return json.dumps(document, indent=indent, allow_nan=False) + "\n"


def write_json(path: FilePath, document: Any) -> None:
    """Write strict JSON. If that fails, the old file stays as it was."""
    write_whole(path, json_text(document))


def write_whole(path: FilePath, content: str | bytes) -> None:
    """Write text (as UTF-8, packed for a .gz file) or bytes. If that fails, the old file stays as it was."""
    encoded = content.encode(errors="backslashreplace") if isinstance(content, str) else content
    if isinstance(content, str) and is_gzipped(path):
        encoded = gzip.compress(encoded, mtime=0)
    target = Path(path)
    try:
        if target.exists() and not target.is_file():
            # A pipe or a device must be written to, not replaced.
            target.write_bytes(encoded)
        else:
            _replace(Path(os.path.realpath(target)), encoded)
    except OSError as error:
        raise InputError(f"{path}: the file cannot be written: {error.strerror or error}.") from None


def _replace(target: Path, content: bytes) -> None:
    draft = target.with_name(f".pyhf-gvm-{secrets.token_hex(8)}.part")
    try:
        with draft.open("xb") as stream:
            if target.exists():
                shutil.copymode(target, draft)
            stream.write(content)
            stream.flush()
            os.fsync(stream.fileno())
        draft.replace(target)
    finally:
        draft.unlink(missing_ok=True)
