"""Load our JSON Schemas and pyhf's, with their references followed."""

import json
from functools import cache
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from pyhf_gvm.files.packaged import packaged_folder

PYHF_SCHEMAS = "https://scikit-hep.org/pyhf/schemas/1.0.0/"
_ANNOTATIONS = ("$schema", "$id", "definitions", "$defs")


@cache
def load_schema(name: str) -> dict[str, Any]:
    """A schema with no `$ref` left in it. The name is a file in schemas/, or starts with PYHF_SCHEMAS."""
    file = name.removesuffix(".json") + ".json"
    return _followed({key: value for key, value in _file(file).items() if key not in _ANNOTATIONS}, file)


@cache
def _file(name: str) -> dict[str, Any]:
    if name.startswith(PYHF_SCHEMAS):
        # Found without importing pyhf, which takes a second.
        package = find_spec("pyhf")
        assert package and package.origin
        path = Path(package.origin).parent / "schemas" / "1.0.0" / name.removeprefix(PYHF_SCHEMAS)
    else:
        path = packaged_folder("schemas", "schemas") / name
    return json.loads(path.read_bytes())


def _followed(node: Any, file: str) -> Any:
    if isinstance(node, list):
        return [_followed(item, file) for item in node]
    if not isinstance(node, dict):
        return node
    if "$ref" not in node:
        return {key: _followed(value, file) for key, value in node.items()}
    other, _, pointer = node["$ref"].partition("#")
    if other:
        file = other if "/" in other else file[: file.rfind("/") + 1] + other
    target = _file(file)
    for step in pointer.split("/")[1:]:
        target = target[step]
    return _followed(target, file)
