"""CLs or an upper limit for every patch of a patchset."""

import logging
import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from os import PathLike
from typing import Any, Literal

from pyhf_gvm.arrays import Array
from pyhf_gvm.calibration.recipes import DEFAULT_RECIPE
from pyhf_gvm.errors import GVMError, InputError
from pyhf_gvm.files.digest import digest
from pyhf_gvm.files.reading import FilePath
from pyhf_gvm.infer.profiling import doubts
from pyhf_gvm.infer.profiling.fitter import probability
from pyhf_gvm.infer.profiling.setup import FIT_SETTINGS, Procedure, method_of, set_up
from pyhf_gvm.infer.profiling.statistic import TEST_STATS
from pyhf_gvm.infer.testing.hypotests import hypothesis_test
from pyhf_gvm.infer.testing.upper_limits import LIMIT_STATS, find_limit
from pyhf_gvm.infer.workflows.grid_files import append_point, open_checkpoint
from pyhf_gvm.parallel.execution import check_executor, run_tasks
from pyhf_gvm.results.grids import Grid, GridPoint
from pyhf_gvm.results.result import reported
from pyhf_gvm.spec.compiled import CompiledModel
from pyhf_gvm.spec.edits import Epsilon
from pyhf_gvm.spec.measurements import measurement_index
from pyhf_gvm.spec.parameters import Json
from pyhf_gvm.spec.patches import Patch, Patchset, as_patchset
from pyhf_gvm.spec.preparation import Preparation
from pyhf_gvm.spec.selection import matching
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
    method: Procedure
    options: Mapping[str, Any]

    def __call__(self, task: tuple[GridPoint, Patch]) -> GridPoint:
        point, patch = task
        try:
            return self._solved(point, patch)
        except GVMError as error:
            return replace(point, error=str(error))
        except Exception as error:  # Whatever one point does, the others must be computed.
            return replace(point, error=f"{type(error).__name__}: {error}")

    def compiled(self, point: GridPoint, patch: Patch) -> tuple[CompiledModel, Array]:
        edits = replace(
            self.preparation, patches=[(f'patch "{point.name}"', patch), *self.preparation.patches]
        )
        return compile_workspace(edits.applied_to(self.spec), edits.measurement, self.poi)

    def _solved(self, point: GridPoint, patch: Patch) -> GridPoint:
        model, data = self.compiled(point, patch)
        setup = set_up(data, model, **self.options)
        if self.quantity == "limit":
            limit = find_limit(setup, self.method, self.level)
            point = replace(point, observed=limit.observed, expected=tuple(limit.expected))
            return replace(point, at_bound=limit.at_bound, doubts=limit.doubts)
        test = hypothesis_test(self.poi_test, setup, self.method)
        point = replace(point, observed=test.cls, expected=test.expected, is_upper_bound=test.is_upper_bound)
        return replace(point, at_bound=test.at_bound, doubts=test.doubts)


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
    bartlett: str = DEFAULT_RECIPE,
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
    chosen = {key: options.pop(key) for key in ("test_stat", "calctype", "calc_base_dist") if key in options}
    method = Procedure.of(**chosen, statistics=LIMIT_STATS if quantity == "limit" else TEST_STATS)
    method_of(bartlett=bartlett, **{key: value for key, value in options.items() if key not in FIT_SETTINGS})
    check_executor(executor)
    probability("level", level)
    if not 0 <= poi_test < math.inf:
        raise InputError(f"poi_test is {poi_test}, but must be finite and not negative.")
    spec, signals = _workspace(workspace), as_patchset(patchset)
    signals.verify(spec)
    preparation = Preparation(
        measurement,
        [(f"extra patch {i}", getattr(each, "patch", each)) for i, each in enumerate(patches, start=1)],
        read_settings(settings) if isinstance(settings, str | PathLike) else settings,
        epsilon=epsilon or {},
    )
    job = _Job(spec, preparation, poi, quantity, poi_test, level, method, options | {"bartlett": bartlett})
    _check_names(job, signals)
    done = open_checkpoint(checkpoint, _fingerprint(job, signals)) if checkpoint else {}
    if done:
        log.info("Resuming from %s: %d of %d points are done.", checkpoint, len(done), len(signals))
    tasks = [(GridPoint(name, signals.values[name]), signals[name]) for name in signals if name not in done]
    for _, point in run_tasks(job, tasks, executor=executor, progress="points" if track_progress else None):
        done[point.name] = point
        if checkpoint and point.error is None:
            append_point(checkpoint, point)
    points = tuple(done[name] for name in signals)
    result = Grid(quantity, tuple(signals.labels), points, poi_test, level, bartlett, doubts=_doubts(points))
    if len(result.failed) == len(signals):
        raise InputError(
            f'every point failed. The first, "{result.failed[0].name}": {result.failed[0].error}'
        )
    for point in result.failed:
        log.warning('The point "%s" failed: %s', point.name, point.error)
    return reported(result)


def _check_names(job: _Job, signals: Patchset) -> None:
    """A name that is nowhere in the inputs would fail every point in turn, so let the first say so now."""
    measurement_index(job.spec, job.preparation.measurement)
    patterns = [*job.preparation.epsilon, *(job.preparation.settings or {}).get("epsilon", ())]
    if not patterns and job.poi is None:
        return
    settings = {key: value for key, value in (job.preparation.settings or {}).items() if key != "epsilon"}
    known = set(_names_in([job.spec, signals.patches, job.preparation.patches, settings]))
    if any(name not in known and not matching(name, known) for name in [*patterns, *filter(None, [job.poi])]):
        first = next(iter(signals))
        job.compiled(GridPoint(first, ()), signals[first])


def _names_in(node: Any) -> Iterator[str]:
    if isinstance(node, str):
        yield node
    elif isinstance(node, Mapping):
        yield from _names_in(list(node.values()))
    elif isinstance(node, list | tuple) and not (node and isinstance(node[0], int | float)):
        for each in node:
            yield from _names_in(each)


def _doubts(points: Sequence[GridPoint]) -> list[str]:
    """Each kind of doubt once, with the points that have it."""
    by_kind: dict[str, list[tuple[str, str]]] = {}
    for point in points:
        for doubt in point.doubts:
            by_kind.setdefault(doubts.kind_of(doubt), []).append((point.name, doubt))
    return [
        f"In {len(found)} of {len(points)} points, as in {found[0][0]}: {found[0][1]}"
        for found in by_kind.values()
    ]


def _workspace(workspace: Json | FilePath) -> Json:
    if isinstance(workspace, str | PathLike):
        return read_workspace(workspace)
    spec = dict(workspace) if isinstance(workspace, Mapping) else workspace
    validate_workspace(spec)
    return spec


def _fingerprint(job: _Job, signals: Patchset) -> str:
    from importlib.metadata import version

    choices = plain_copy(asdict(replace(job, spec={})))
    # A digest sorts keys, but of two patterns the later wins: their order counts.
    return digest([version("pyhf-gvm"), job.spec, signals.patches, signals.values, repr(choices)])
