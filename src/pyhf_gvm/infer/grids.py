"""CLs or an upper limit for every patch of a patchset."""

import logging
import math
from collections.abc import Iterable, Mapping
from dataclasses import asdict, dataclass, replace
from os import PathLike
from typing import Any, Literal

from pyhf_gvm.errors import FitError, GVMError, InputError
from pyhf_gvm.files.digest import digest
from pyhf_gvm.files.reading import FilePath
from pyhf_gvm.infer.execution import run_tasks
from pyhf_gvm.infer.grid_files import append_point, open_checkpoint
from pyhf_gvm.infer.hypotests import cls
from pyhf_gvm.infer.limits import upper_limit
from pyhf_gvm.results.grids import Grid, GridPoint
from pyhf_gvm.spec.edits import Epsilon
from pyhf_gvm.spec.parameters import Json
from pyhf_gvm.spec.patches import Patch, Patchset
from pyhf_gvm.spec.preparation import Preparation
from pyhf_gvm.spec.settings import read_settings
from pyhf_gvm.spec.structure import plain_copy
from pyhf_gvm.spec.validation import validate_workspace
from pyhf_gvm.spec.workspaces import compile_workspace, read_workspace

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class _Job:
    """All that the points share. With the patches, it decides every number in the table."""

    spec: Json
    preparation: Preparation
    poi: str | None
    quantity: str
    poi_test: float
    level: float
    options: Mapping[str, Any]

    def __call__(self, task: tuple[GridPoint, Patch]) -> GridPoint:
        point, patch = task
        try:
            return self._solved(point, patch)
        except GVMError as error:
            return replace(point, error=str(error))
        except Exception as error:  # Whatever one point does, the others must be computed.
            return replace(point, error=f"{type(error).__name__}: {error}")

    def _solved(self, point: GridPoint, patch: Patch) -> GridPoint:
        edits = replace(
            self.preparation, patches=[(f'patch "{point.name}"', patch), *self.preparation.patches]
        )
        model, data = compile_workspace(edits.applied_to(self.spec), edits.measurement, self.poi)
        if self.quantity == "cls":
            test = cls(self.poi_test, data, model, **self.options)
            return replace(point, observed=test.cls, expected=tuple(test.expected), at_bound=test.at_bound)
        limit = upper_limit(data, model, level=self.level, **self.options)
        if math.inf in limit.expected:
            raise FitError(f"the observed limit is {limit.observed:.4g}, but the expected band has no end.")
        test = cls(limit.observed, data, model, bartlett="none")
        return replace(point, observed=limit.observed, expected=tuple(limit.expected), at_bound=test.at_bound)


def grid(
    workspace: Json | FilePath,
    patchset: Patchset | Json | FilePath,
    *,
    quantity: Literal["cls", "limit"] = "cls",
    poi_test: float = 1.0,
    level: float = 0.05,
    patches: Iterable[Patch] = (),
    settings: Json | FilePath | None = None,
    epsilon: Mapping[str, Epsilon] | None = None,
    measurement: str | None = None,
    poi: str | None = None,
    bartlett: str = "conditional",
    checkpoint: FilePath | None = None,
    executor: Any = None,
    track_progress: bool = False,
    **options: Any,
) -> Grid:
    """Test each signal of a patchset on a background-only workspace. Both may be given as files.

    A signal is applied first, then `patches`, `settings` and `epsilon`. `options`, such as `test_stat`,
    go to `cls` or `upper_limit`. A point that fails holds its error, and the rest go on; if all fail,
    this raises. Finished points are added to the file `checkpoint`, and a later call skips them.
    """
    if quantity not in ("cls", "limit"):
        raise InputError(f'the quantity is "{quantity}", but must be "cls" or "limit".')
    spec, signals = _workspace(workspace), _patchset(patchset)
    signals.verify(spec)
    preparation = Preparation(
        measurement,
        [(f"extra patch {i}", getattr(each, "patch", each)) for i, each in enumerate(patches, start=1)],
        read_settings(settings) if isinstance(settings, str | PathLike) else settings,
        epsilon=epsilon or {},
    )
    job = _Job(spec, preparation, poi, quantity, poi_test, level, options | {"bartlett": bartlett})
    done = open_checkpoint(checkpoint, _fingerprint(job, signals)) if checkpoint else {}
    if done:
        log.info("Resuming from %s: %d of %d points are done.", checkpoint, len(done), len(signals))
    tasks = [(GridPoint(name, signals.values[name]), signals[name]) for name in signals if name not in done]
    for _, point in run_tasks(job, tasks, executor=executor, progress="points" if track_progress else None):
        done[point.name] = point
        if checkpoint and point.error is None:
            append_point(checkpoint, point)
    result = Grid(
        quantity, tuple(signals.labels), tuple(done[name] for name in signals), poi_test, level, bartlett
    )
    if len(result.failed) == len(signals):
        raise InputError(
            f'every point failed. The first, "{result.failed[0].name}": {result.failed[0].error}'
        )
    for point in result.failed:
        log.warning('The point "%s" failed: %s', point.name, point.error)
    return result


def _workspace(workspace: Json | FilePath) -> Json:
    if isinstance(workspace, str | PathLike):
        return read_workspace(workspace)
    spec = dict(workspace) if isinstance(workspace, Mapping) else workspace
    validate_workspace(spec)
    return spec


def _patchset(patchset: Patchset | Json | FilePath) -> Patchset:
    if isinstance(patchset, str | PathLike):
        return Patchset.load(patchset)
    return patchset if isinstance(patchset, Patchset) else Patchset(patchset)


def _fingerprint(job: _Job, signals: Patchset) -> str:
    from importlib.metadata import version

    choices = plain_copy(asdict(replace(job, spec={})))
    # A digest sorts keys, but of two patterns the later wins: their order counts.
    return digest([version("pyhf-gvm"), job.spec, signals.patches, signals.values, repr(choices)])
