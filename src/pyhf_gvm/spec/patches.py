"""RFC 6902 patches and HEPData patchsets, on plain and extended workspaces."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from os import PathLike
from typing import Any

from pyhf_gvm.errors import InputError, naming, some_of
from pyhf_gvm.files.digest import digest
from pyhf_gvm.files.documents import read_document
from pyhf_gvm.files.reading import FilePath, display_name
from pyhf_gvm.spec.carrying import carried
from pyhf_gvm.spec.measurements import measurement_index
from pyhf_gvm.spec.modifiers import MODIFIERS
from pyhf_gvm.spec.parameters import Json
from pyhf_gvm.spec.schemas import PYHF_SCHEMAS
from pyhf_gvm.spec.structure import (
    EXTENDED_VERSION,
    PLAIN_VERSION,
    Spec,
    plain_copy,
    with_block,
    with_modifiers,
)
from pyhf_gvm.spec.validation import (
    check_workspace,
    require_known,
    require_unique,
    validate_document,
)

Patch = Sequence[Json]
PatchKey = str | Sequence[float | str]
"""A patch's name, or its values: a tuple, a list, or text such as "500,0"."""
MAX_COPIED_VALUES = 200_000


def apply_patches(spec: Json, patches: Iterable[Patch], measurement: str | int | None = None) -> Spec:
    """The validated workspace after each patch in turn.

    Paths start from the workspace. As with `pyhf cls -p`, `/parameters` means those of the measurement.
    Terms follow their parameters when a patch removes some.
    """
    operations = [operation for patch in patches for operation in _operations(patch)]
    if not operations:
        return dict(spec)
    patched: Any = spec
    copied = 0
    for number, operation in enumerate(operations, 1):
        with naming(f"patch operation {number} ({operation['op']} {operation['path']})"):
            patched, size = _applied(patched, _from_workspace_root(operation, spec, measurement))
            # Copies of copies double the size at each step.
            copied += size
            if copied > MAX_COPIED_VALUES:
                raise InputError(f"the patches copy more than {MAX_COPIED_VALUES:,} values, the limit.")
    with naming("after patching"):
        is_versioned = isinstance(patched, dict) and patched.get("version") == PLAIN_VERSION
        validate_document(patched | {"version": EXTENDED_VERSION} if is_versioned else patched, "workspace")
        if patched.get("gvm") is spec.get("gvm"):
            return carried(spec, patched)
        check_workspace(patched)
    return with_block(patched)


def patch_between(before: Json, after: Json) -> list[Json]:
    """The RFC 6902 patch that makes one workspace from another."""
    return list(_differences(before, after, ""))


def plain_base(spec: Json) -> Spec:
    """The published workspace that terms and covariances were added to."""
    stripped = with_modifiers(
        spec, lambda _, s: [m for m in s["modifiers"] if MODIFIERS[m["type"]].is_in_pyhf]
    )
    return with_block(stripped, terms=[], gaussian_channels=[], masked=[])


class Patchset:
    """Signal patches as HEPData publishes them. Iterating gives their names."""

    def __init__(self, document: Any) -> None:
        validate_document(_without_operations(document), PYHF_SCHEMAS + "patchset")
        self.labels: list[str] = document["metadata"]["labels"]
        self.digests: dict[str, str] = document["metadata"]["digests"]
        about = [entry["metadata"] for entry in document["patches"]]
        require_unique("patches", (each["name"] for each in about))
        self.values: dict[str, tuple[float | str, ...]] = {e["name"]: tuple(e["values"]) for e in about}
        self.patches: dict[str, Patch] = {e["metadata"]["name"]: e["patch"] for e in document["patches"]}
        for name, values in self.values.items():
            if len(values) != len(self.labels):
                raise InputError(f'patch "{name}" has {len(values)} values for {len(self.labels)} labels.')

    @classmethod
    def load(cls, path: FilePath) -> Patchset:
        with naming(display_name(path)):
            return cls(read_document(path))

    def __iter__(self) -> Iterator[str]:
        return iter(self.patches)

    def __len__(self) -> int:
        return len(self.patches)

    def __getitem__(self, key: PatchKey) -> Patch:
        return self.patches[self.name_of(key)]

    def name_of(self, key: PatchKey) -> str:
        """The name of the one patch that has this name or these values."""
        if isinstance(key, str):
            if key in self.patches:
                return key
            parts = [part.strip() for part in key.strip("()[] ").split(",")]
            names = [name for name, values in self.values.items() if _reads_as(parts, values)]
            if not names and len(parts) == 1:
                require_known("patch", [key], self.patches)
        else:
            wanted = tuple(key) if isinstance(key, Iterable) else (key,)
            names = [name for name, values in self.values.items() if values == wanted]
        about = f"({', '.join(self.labels)}) = {key}"
        if not names:
            raise InputError(
                f"no patch has {about}. There are: {some_of([*map(str, self.values.values())])}."
            )
        if len(names) > 1:
            raise InputError(f"the patches {some_of(names)} all have {about}. Give one's name.")
        return names[0]

    def verify(self, spec: Json) -> None:
        """Raise unless the patchset was made for this workspace, or for its plain base."""
        if not (self._matches(plain_base(spec)) or self._matches(spec)):
            raise InputError(
                "the patchset's digest does not match this workspace. Use the background-only file that was "
                "published with it, and patch before you prune, rename or sort."
            )

    def apply(self, spec: Json, key: PatchKey) -> Spec:
        """The verified workspace with one patch applied."""
        self.verify(spec)
        name = self.name_of(key)
        with naming(f'patch "{name}"'):
            return apply_patches(spec, [self.patches[name]])

    def _matches(self, spec: Json) -> bool:
        return all(digest(spec, algorithm) == value.lower() for algorithm, value in self.digests.items())


def as_patchset(given: Any) -> Patchset:
    """A patchset from a file's path, its content, one of ours, or a `pyhf.PatchSet`."""
    if isinstance(given, Patchset):
        return given
    if isinstance(given, str | PathLike):
        return Patchset.load(given)
    if isinstance(given, Mapping):
        return Patchset(dict(given))
    if hasattr(given, "metadata") and hasattr(given, "patches"):
        patches = [{"metadata": each.metadata, "patch": each.patch} for each in given.patches]
        return Patchset({"metadata": given.metadata, "patches": patches, "version": given.version})
    raise InputError(
        f"the patchset is a {type(given).__name__}. Give a patchset's file, its content or a pyhf.PatchSet."
    )


def _reads_as(parts: Sequence[str], values: Sequence[float | str]) -> bool:
    return len(parts) == len(values) and all(map(_is_written, values, parts, strict=True))


def _is_written(value: float | str, text: str) -> bool:
    try:
        return value == (text if isinstance(value, str) else float(text))
    except ValueError:
        return False


def _without_operations(document: Any) -> Any:
    """Operations are checked when they are applied, so that one bad patch does not stop the others."""
    if not isinstance(document, dict) or not isinstance(document.get("patches"), list):
        return document
    entries: list[Any] = [
        e | {"patch": []} if isinstance(e, dict) and "patch" in e else e for e in document["patches"]
    ]
    return document | {"patches": entries}


def _operations(patch: Any) -> list[Json]:
    # jsonpatch.JsonPatch, and so pyhf's Patch, keep the list in an attribute.
    operations = getattr(patch, "patch", patch)
    if not isinstance(operations, list | tuple):
        is_set = isinstance(patch, dict) and "patches" in patch
        raise InputError(f"a patch is a list of operations{', but this is a patchset' if is_set else ''}.")
    for number, each in enumerate(operations, 1):
        keys = ("op", "path", "from") if isinstance(each, dict) and "from" in each else ("op", "path")
        if not isinstance(each, dict) or not all(isinstance(each.get(key), str) for key in keys):
            raise InputError(f"patch operation {number} needs text for each of {', '.join(keys)}.")
    return plain_copy(operations)


def _from_workspace_root(operation: Json, spec: Json, measurement: str | int | None) -> Json:
    moved = {
        key: f"/measurements/{measurement_index(spec, measurement)}/config{operation[key]}"
        for key in ("path", "from")
        if operation.get(key, "").split("/")[:2] == ["", "parameters"]
    }
    return {**operation, **moved}


def _applied(document: Any, operation: Json) -> tuple[Any, int]:
    """The result of one operation, which shares what it leaves alone, and how many values it copied."""
    import jsonpatch

    try:
        steps = [operation]
        size = 0
        if operation["op"] in ("move", "copy") and "from" in operation:
            value = jsonpatch.JsonPointer(operation["from"]).resolve(document)
            size = _size(value) if operation["op"] == "copy" else 0
            steps = [{"op": "remove", "path": operation["from"]}] if operation["op"] == "move" else []
            steps.append({"op": "add", "path": operation["path"], "value": value})
        for step in steps:
            document = _copied_along(document, jsonpatch.JsonPointer(step["path"]).parts)
            document = jsonpatch.JsonPatch([step]).apply(document, in_place=True)
    except LookupError, ValueError, TypeError, RecursionError:
        raise InputError("the workspace has no such place. Is the patch for another workspace?") from None
    except (jsonpatch.JsonPatchException, jsonpatch.JsonPointerException) as error:
        raise InputError(f"it cannot be applied: {str(error)[:150]}.") from None
    return document, size


def _size(value: Any) -> int:
    if not isinstance(value, dict | list):
        return 1
    return 1 + sum(map(_size, value.values() if isinstance(value, dict) else value))


def _copied_along(node: Any, path: list[str]) -> Any:
    if not path:
        return node
    copy: Any = dict(node) if isinstance(node, dict) else node[:]
    if len(path) > 1:
        key = path[0] if isinstance(node, dict) else int(path[0])
        copy[key] = _copied_along(node[key], path[1:])
    return copy


def _differences(before: Any, after: Any, path: str) -> Iterator[Json]:
    """Lists grow at their end, so that later patches still find their positions."""
    if before is after or before == after:
        return
    if isinstance(before, dict) and isinstance(after, dict):
        yield from ({"op": "remove", "path": f"{path}/{key}"} for key in before if key not in after)
        for key, value in after.items():
            if key in before:
                yield from _differences(before[key], value, f"{path}/{key}")
            else:
                yield {"op": "add", "path": f"{path}/{key}", "value": value}
    elif isinstance(before, list) and isinstance(after, list) and len(before) <= len(after):
        for index, old in enumerate(before):
            yield from _differences(old, after[index], f"{path}/{index}")
        yield from ({"op": "add", "path": f"{path}/-", "value": new} for new in after[len(before) :])
    else:
        yield {"op": "replace", "path": path, "value": after}
