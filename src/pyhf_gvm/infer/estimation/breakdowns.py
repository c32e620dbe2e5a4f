"""An uncertainty in parts that add in quadrature: global impacts (Pinto et al., arXiv:2307.04007).

Each part is how far the fit moves when one measurement, of a bin or an auxiliary one, moves by its own σ.
"""

from __future__ import annotations

import math

import numpy as np

from pyhf_gvm.arrays import Array
from pyhf_gvm.calibration.recipes import DEFAULT_RECIPE
from pyhf_gvm.errors import FitError, naming
from pyhf_gvm.infer.estimation.uncertainties import FitDetails, Sides
from pyhf_gvm.infer.estimation.variance_parts import VarianceParts, gaussian_parts
from pyhf_gvm.infer.profiling import doubts
from pyhf_gvm.infer.profiling.arguments import (
    AnyModel,
    Flags,
    Numbers,
    ParBounds,
    Workers,
    with_shared_docs,
)
from pyhf_gvm.infer.profiling.setup import Method
from pyhf_gvm.results.impacts import REST, Breakdown, Side, signed_root
from pyhf_gvm.results.result import reported
from pyhf_gvm.spec.compiled import CompiledModel
from pyhf_gvm.spec.names import Groups, as_list, matching
from pyhf_gvm.spec.selection import indices_matching
from pyhf_gvm.spec.structure import statistical_modifiers, stored_terms

_LOPSIDED = 0.1
"""Of the total. If the two sides of any row differ by more, each side gets its own parts."""


@with_shared_docs
def breakdown(
    data: Numbers,
    model: AnyModel,
    *,
    groups: Groups | None = None,
    parameter: str | None = None,
    init_pars: Numbers | None = None,
    par_bounds: ParBounds | None = None,
    fixed_params: Flags | None = None,
    bartlett: str = DEFAULT_RECIPE,
    optimizer: str = "newton",
    ntoys: int | None = None,
    seed: int | None = None,
    executor: Workers | None = None,
    track_progress: bool = False,
) -> Breakdown:
    """Split an uncertainty into a statistical part and systematic ones, which add in quadrature.

    The parts are global impacts (Pinto et al., arXiv:2307.04007): how far the fitted value moves when one
    measurement moves by its own σ. For a linear model this is BLUE's breakdown. In a non-linear one, what
    does not add up is a row of its own, and each side has its own parts if the two differ. Free factors are
    determined by the data, so they count as statistical. The widening by an ε goes to the group that has it.

    Parameters
    ----------
    $data_and_model
    groups : mapping, optional
        The names or wildcards in each group. A parameter counts for the first group that matches it, or else
        for "(rest)". By default each systematic is a group.
    $parameter
    $fit_settings
    $bartlett
    $optimizer
    $toy_options

    Returns
    -------
    Breakdown
        The parts. Their total is the uncertainty that `fit` gives.

    Raises
    ------
    $errors

    See Also
    --------
    impacts : What holding a parameter does. Those numbers do not add up.

    Examples
    --------
    >>> import pyhf_gvm as gvm
    >>> data, model = gvm.examples.measurement()
    >>> print(gvm.infer.breakdown(data, model, groups={"detector": ["JET_*", "btag"], "theory": "rare_*"}))
    Uncertainty of mu = 1.129 ± 0.214
    part                    uncertainty  share of the variance (%)  has ε
    ----------------------  -----------  -------------------------  -----
    statistical                   0.162                       57.5
    detector                      0.075                       12.5
    theory                        0.102                       22.7  yes
    (rest)                        0.057                       7.13
    (all systematics)             0.139                       42.3
    (non-linear remainder)        0.009                       0.18
    (total)                       0.214                      100.0
    """
    method = Method.of(bartlett, optimizer, ntoys, seed, executor, track_progress)
    fitter, calibration, _ = method.set_up(data, model, init_pars, par_bounds, fixed_params).about(parameter)
    compiled = fitter.model
    index = fitter.floating_index(parameter)
    group_of_parameter, group_of_part = _grouping(compiled, groups)
    best = fitter.best()
    details = FitDetails(fitter, best, calibration)
    name = compiled.labels[index]
    total = float(details.uncertainty()[index])
    if not 0 < total < math.inf:
        raise FitError(f'the data do not determine "{name}", so its uncertainty has no parts.')
    parts = VarianceParts(details, index)
    variances = {group: np.zeros(2) for group in [None, *(groups or ()), *group_of_parameter]}
    variances[None] += parts.of_bins
    for group, variance in zip(group_of_parameter, parts.by_parameter.T, strict=True):
        variances[group] += variance
    for part, in_channel in parts.in_channels.items():
        variances[group_of_part[part]] = variances.get(group_of_part[part], np.zeros(2)) + in_channel
    is_resting = index in fitter.resting(best)
    reach = Sides(total, total, (False, False)) if is_resting else details.sides(index)
    shown = reach.telling()
    totals = [(reach.up, reach.down)[side] for side in shown]
    statistical = _sizes(variances.pop(None).clip(0)[shown])
    errors = {str(group): _sizes(each[shown]) for group, each in variances.items()}
    if groups:
        order = sorted(errors, key=lambda group: group == REST)
    else:
        order = sorted(errors, key=lambda group: -abs(errors[group][2]))
    found = doubts.of_fits(fitter, best) + doubts.of_rivals(fitter, best, index)
    if is_resting:
        found.append(f"{name} rests on its bound, which cuts the total but not the parts.")
    up = down = None
    if max(abs(row[0] - row[1]) for row in (totals, statistical, *errors.values())) > _LOPSIDED * total:
        up, down = (
            Side(totals[side], statistical[side], {group: errors[group][side] for group in order})
            for side in (0, 1)
        )
    means = {group: errors[group][2] for group in order}
    with_epsilon = {group_of_parameter[member] for member in fitter.likelihood.terms.members.tolist()}
    widened = tuple(group for group in order if group in with_epsilon)
    value = float(best.x[index])
    return reported(Breakdown(name, value, total, statistical[2], means, widened, up, down, doubts=found))


def _sizes(variances: Array) -> list[float]:
    """Up, down, and of their mean variance."""
    return [signed_root(each) for each in (*variances, variances.mean())]


def _grouping(model: CompiledModel, groups: Groups | None) -> tuple[list[str | None], dict[str, str]]:
    """The group of each parameter, and of each part of a Gaussian channel. None is the statistical part."""
    parameters = model.parameters
    part_names = list(gaussian_parts(model))
    terms = {
        term["name"]: [index for name in term["parameters"] for index in parameters.indices(name)]
        for term in stored_terms(model.spec)
    }
    of_parameter: dict[int, str | None] = dict.fromkeys(
        np.flatnonzero(model.fixed | (model.likelihood.constraints.widths == 0)).tolist()
    )
    of_part: dict[str, str] = {}
    if not groups:
        correlated = {term.name for term in model.terms if term.correlation is not None}
        of_parameter = {index: name for name in correlated for index in terms[name]} | of_parameter
    for group, patterns in (groups or {}).items():
        for pattern in as_list(patterns):
            others = matching(pattern, [*part_names, *terms])
            with naming(f'group "{group}"'):
                members = indices_matching(pattern, parameters, may_be_empty=bool(others))
            members += [index for name in others for index in terms.get(name, ())]
            of_parameter = dict.fromkeys(members, group) | of_parameter
            of_part = dict.fromkeys(others, group) | of_part
    of_parameter |= {i: None for name in statistical_modifiers(model.spec) for i in parameters.indices(name)}
    return (
        [of_parameter.get(i, REST if groups else owner.name) for i, owner in enumerate(parameters.owners)],
        {name: of_part.get(name, REST if groups else name) for name in part_names},
    )
