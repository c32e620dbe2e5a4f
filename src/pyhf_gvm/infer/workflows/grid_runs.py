"""Running a grid: what each point computes, and the checkpoint that lets a killed run resume."""

import logging
import math
from collections.abc import Iterator, Mapping
from dataclasses import asdict, dataclass, replace
from os import PathLike
from typing import Any, Literal

from pyhf_gvm.arrays import Array
from pyhf_gvm.errors import GVMError, InputError, naming
from pyhf_gvm.files.digest import digest
from pyhf_gvm.files.reading import FilePath
from pyhf_gvm.infer.profiling import doubts
from pyhf_gvm.infer.profiling.arguments import (
    Flags,
    Numbers,
    ParBounds,
    Workers,
    probability,
)
from pyhf_gvm.infer.profiling.setup import Method, Procedure, Setup
from pyhf_gvm.infer.profiling.statistic import TEST_STATS
from pyhf_gvm.infer.testing.hypotests import hypothesis_test
from pyhf_gvm.infer.testing.upper_limits import LIMIT_STATS, find_limit
from pyhf_gvm.infer.workflows.cross_sections import cross_section
from pyhf_gvm.infer.workflows.grid_files import append_point, open_checkpoint
from pyhf_gvm.infer.workflows.preparation import Preparation
from pyhf_gvm.parallel.execution import check_executor, run_tasks
from pyhf_gvm.results.grids import Grid, GridPoint
from pyhf_gvm.results.result import reported
from pyhf_gvm.spec.blinding import with_data_of
from pyhf_gvm.spec.compiled import CompiledModel
from pyhf_gvm.spec.measurements import measurement_index
from pyhf_gvm.spec.names import as_list, matching
from pyhf_gvm.spec.parameters import Json
from pyhf_gvm.spec.patches import Patch, PatchKey, Patchset, as_patchset
from pyhf_gvm.spec.settings import PARAMETER_EDITS
from pyhf_gvm.spec.structure import Spec, plain_copy
from pyhf_gvm.spec.validation import validate_document
from pyhf_gvm.spec.workspaces import compile_workspace, read_workspace, workspace_in

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class PointTest:
    """What to compute for each signal. The fields are arguments of `grid`, and a mistake is refused here."""

    quantity: Literal["cls", "limit"]
    poi_test: float
    level: float
    test_stat: str
    calctype: str
    bartlett: str
    ntoys: int | None
    seed: int | None
    calc_base_dist: str = "normal"
    optimizer: str = "newton"
    init_pars: Numbers | None = None
    par_bounds: ParBounds | None = None
    fixed_params: Flags | None = None

    def __post_init__(self) -> None:
        if self.quantity not in ("cls", "limit"):
            raise InputError(f'the quantity is "{self.quantity}", but must be "cls" or "limit".')
        self.procedure()
        self._method()
        probability("level", self.level)
        if not 0 <= self.poi_test < math.inf:
            raise InputError(f"poi_test is {self.poi_test}, but must be finite and not negative.")

    def procedure(self) -> Procedure:
        statistics = LIMIT_STATS if self.quantity == "limit" else TEST_STATS
        return Procedure.of(self.test_stat, self.calctype, self.calc_base_dist, statistics=statistics)

    def set_up(self, data: Array, model: CompiledModel) -> Setup:
        return self._method().set_up(data, model, self.init_pars, self.par_bounds, self.fixed_params)

    def _method(self) -> Method:
        return Method.of(self.bartlett, self.optimizer, self.ntoys, self.seed)


@dataclass(frozen=True)
class _Job:
    """All that the points share. With the patches, it decides every number in the table."""

    spec: Json
    preparation: Preparation
    test: PointTest
    data_from: Json | None = None
    """The Asimov workspace of one signal, if every point is to be tested on that."""

    def __call__(self, task: tuple[GridPoint, Patch]) -> GridPoint:
        point, patch = task
        try:
            return self._solved(point, patch)
        except GVMError as error:
            return replace(point, error=str(error))
        except Exception as error:  # Whatever one point does, the others must be computed.
            return replace(point, error=f"{type(error).__name__}: {error}")

    def prepared(self, name: str, patch: Patch) -> Spec:
        edits = replace(self.preparation, patches=[(f'patch "{name}"', patch), *self.preparation.patches])
        if self.data_from is None:
            return edits.applied_to(self.spec)
        return with_data_of(edits.with_edits(edits.with_patches(self.spec)), self.data_from)

    def compiled(self, name: str, patch: Patch) -> tuple[CompiledModel, Array]:
        return compile_workspace(
            self.prepared(name, patch), self.preparation.measurement, self.preparation.poi
        )

    def _solved(self, point: GridPoint, patch: Patch) -> GridPoint:
        model, data = self.compiled(point.name, patch)
        setup = self.test.set_up(data, model)
        procedure = self.test.procedure()
        theory = point.theory_uncertainty
        scalings = (1 - theory, 1 + theory) if theory else ()
        if self.test.quantity == "limit":
            limit = find_limit(setup, procedure, self.test.level)
            point = replace(point, observed=limit.observed, expected=tuple(limit.expected))
            varied = tuple(limit.observed / scaling for scaling in scalings)
            return replace(point, at_bound=limit.at_bound, doubts=limit.doubts, theory=varied or None)
        test = hypothesis_test(self.test.poi_test, setup, procedure).result
        varied = tuple(
            hypothesis_test(self.test.poi_test * scaling, setup, procedure, needs_band=False).result.cls
            for scaling in scalings
        )
        point = replace(point, observed=test.cls, expected=test.expected, is_upper_bound=test.is_upper_bound)
        return replace(point, at_bound=test.at_bound, doubts=test.doubts, theory=varied or None)


def prepared_grid(
    workspace: Json | FilePath,
    patchset: Patchset | Json | FilePath,
    preparation: Preparation,
    test: PointTest,
    *,
    asimov_signal: PatchKey | None,
    theory_uncertainty: float | None,
    checkpoint: FilePath | None,
    executor: Workers | None,
    track_progress: bool,
) -> Grid:
    """`grid`, for any edits."""
    check_executor(executor)
    spec = _workspace(workspace, preparation.measurement)
    signals = as_patchset(patchset)
    signals.verify(spec)
    job = _Job(spec, preparation, test)
    _check_names(job, signals)
    if asimov_signal is not None:
        if preparation.asimov is None:
            raise InputError("a signal for the Asimov data needs its strength too: give asimov.")
        job = replace(job, data_from=job.prepared(signals.name_of(asimov_signal), signals[asimov_signal]))
    table = (preparation.settings or {}).get("cross_sections", {})
    blank = {name: _blank_point(name, signals, table, theory_uncertainty) for name in signals}
    done = open_checkpoint(checkpoint, _fingerprint(job, signals, theory_uncertainty)) if checkpoint else {}
    if done:
        log.info("Resuming from %s: %d of %d points are done.", checkpoint, len(done), len(signals))
    tasks = [(blank[name], signals[name]) for name in signals if name not in done]
    for _, point in run_tasks(job, tasks, executor=executor, progress="points" if track_progress else None):
        done[point.name] = point
        if checkpoint and point.error is None:
            append_point(checkpoint, point)
    points = tuple(done[name] for name in signals)
    found = doubts.of_many("points", {point.name: point.doubts for point in points})
    result = Grid(
        quantity=test.quantity,
        labels=tuple(signals.labels),
        points=points,
        poi_test=test.poi_test,
        level=test.level,
        bartlett=test.bartlett,
        unit=table.get("unit"),
        is_asimov=preparation.asimov is not None,
        doubts=found,
    )
    if len(result.failed) == len(signals):
        raise InputError(
            f'every point failed. The first, "{result.failed[0].name}": {result.failed[0].error}'
        )
    for point in result.failed:
        log.warning('The point "%s" failed: %s', point.name, point.error)
    return reported(result)


def _blank_point(name: str, signals: Patchset, table: Json, uncertainty: float | None) -> GridPoint:
    point = GridPoint(name, signals.values[name])
    if table:
        with naming("cross sections"):
            value, relative = cross_section(
                table["points"], dict(zip(signals.labels, point.values, strict=True))
            )
        point = replace(point, cross_section=value, theory_uncertainty=relative or None)
    if uncertainty is None:
        return point
    return replace(point, theory_uncertainty=probability("theory_uncertainty", uncertainty))


def _check_names(job: _Job, signals: Patchset) -> None:
    """A name that is nowhere in the inputs would fail every point in turn, so let the first say so now."""
    edits = job.preparation
    settings = job.preparation.settings or {}
    measurement_index(job.spec, edits.measurement)
    if settings:
        with naming(edits.settings_name):
            validate_document(plain_copy(settings), "settings")
    tables = [edits.epsilon, edits.mask, edits.asimov_fit, *edits.parameters.values(), edits.poi or ()]
    tables += [settings.get(key, ()) for key in ("epsilon", "mask", *PARAMETER_EDITS)]
    if not (patterns := [name for each in tables for name in as_list(each)]):
        return
    added = [settings.get("covariances"), settings.get("correlations")]
    known = set(_names_in([job.spec, signals.patches, edits.patches, added]))
    if any(name not in known and not matching(name, known) for name in patterns):
        first = next(iter(signals))
        job.compiled(first, signals[first])


def _names_in(node: Any) -> Iterator[str]:
    if isinstance(node, str):
        yield node
    elif isinstance(node, Mapping):
        yield from _names_in(list(node.values()))
    elif isinstance(node, list | tuple) and not (node and isinstance(node[0], int | float)):
        for each in node:
            yield from _names_in(each)


def _workspace(workspace: Json | FilePath, measurement: str | None) -> Json:
    if isinstance(workspace, str | PathLike):
        return read_workspace(workspace, measurement)
    return workspace_in(dict(workspace) if isinstance(workspace, Mapping) else workspace, measurement)


def _fingerprint(job: _Job, signals: Patchset, theory_uncertainty: float | None) -> str:
    from importlib.metadata import version

    choices = plain_copy(asdict(replace(job, spec={})))
    # A digest sorts keys, but of two patterns the later wins: their order counts.
    return digest(
        [version("pyhf-gvm"), job.spec, signals.patches, signals.values, repr(choices), theory_uncertainty]
    )
