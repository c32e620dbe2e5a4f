"""The digest that identifies a document, whatever its layout or the order of its keys."""

import hashlib
import json
from typing import Any


def digest(document: Any, algorithm: str = "sha256") -> str:
    """The same as `pyhf digest` gives, and as HEPData's patchsets store."""
    text = json.dumps(document, sort_keys=True, ensure_ascii=False, check_circular=False)
    return hashlib.new(algorithm, text.encode(errors="backslashreplace")).hexdigest()
