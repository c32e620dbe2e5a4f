"""Read JSON and YAML into plain data with text keys and finite numbers."""

import re
from pathlib import Path
from typing import Any

from pyhf_gvm.errors import InputError, naming
from pyhf_gvm.files.json_values import parse_json
from pyhf_gvm.files.reading import FilePath, as_text, display_name, read_bytes, require_size

MAX_JSON_MEGABYTES = 500
MAX_YAML_MEGABYTES = 30
MAX_DEPTH = 64
DOCUMENT_SUFFIXES = (".json", ".yaml", ".yml")


def read_document(path: FilePath, *, check_overflow: bool = True) -> Any:
    """The data in a JSON or YAML file, or on standard input for "-".

    A caller whose schema covers every number can leave those such as 1e999 to it, and save a pass.
    """
    suffix = Path(Path(path).name.lower().removesuffix(".gz")).suffix
    with naming(display_name(path)):
        if suffix in (".yaml", ".yml"):
            content = read_bytes(path, MAX_YAML_MEGABYTES, "YAML")
        else:
            content = read_bytes(path, MAX_JSON_MEGABYTES, "JSON")
        if re.fullmatch(rb"(?:\xef\xbb\xbf)?\s*", content):
            raise InputError("it is empty.")
        opens_as_json = re.match(rb"(?:\xef\xbb\xbf)?\s*[\[{]", content)
        if suffix == ".json" or (suffix not in DOCUMENT_SUFFIXES and opens_as_json):
            return parse_json(content, MAX_DEPTH, check_overflow=check_overflow)
        require_size(len(content), MAX_YAML_MEGABYTES, "YAML")
        from pyhf_gvm.files.yaml_values import parse_yaml

        return parse_yaml(as_text(content), MAX_DEPTH)
