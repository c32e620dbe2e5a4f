"""The arguments that most public functions share: their types, their checks and their documentation."""

import inspect
from collections.abc import Callable, Sequence
from concurrent.futures import Executor
from string import Template
from typing import Any, Protocol

from pyhf_gvm.arrays import Array, Mask
from pyhf_gvm.errors import InputError, near_misses
from pyhf_gvm.spec.compiled import CompiledModel


class PyhfModel(Protocol):
    """A `pyhf.Model`, ours or a stock one. Naming the class itself would load pyhf."""

    @property
    def config(self) -> Any: ...


class DaskClient(Protocol):
    def scheduler_info(self) -> Any: ...


AnyModel = PyhfModel | CompiledModel
Numbers = Sequence[float] | Array
ParBounds = Sequence[Sequence[float | None]] | Array
Flags = Sequence[bool] | Mask
Workers = int | str | Executor | DaskClient


def choice(name: str, value: str, choices: tuple[str, ...]) -> str:
    """The value of an option, if it is one of the choices."""
    if value not in choices:
        raise InputError(
            f'{name} is "{value}", but must be one of {", ".join(choices)}.{near_misses(str(value), choices)}'
        )
    return value


def probability(name: str, value: float) -> float:
    """The value of an option, if it lies strictly between 0 and 1."""
    if not 0 < value < 1:
        hint = f" For {value:g}%, write {value / 100:g}." if 1 < value < 100 else ""
        raise InputError(f"{name} is {value}, but must lie between 0 and 1.{hint}")
    return value


def check_top(top: int | None) -> None:
    if top is not None and top < 1:
        raise InputError(f"top is {top}, but must be 1 or more.")


_PASSAGES = {
    "data_and_model": """
        data : array_like
            The whole data vector, as ``workspace.data(model)`` gives it.
        model : pyhf.Model
            From `Workspace.model`, from stock pyhf, or from `Combination.compiled`.
        """,
    "subject": """
        subject : Combination or Workspace
            What to vary. It is not changed.
        """,
    "measurement": """
        measurement : str, optional
            Which measurement of a workspace to use. The default is the first.
        """,
    "parameter": """
        parameter : str, optional
            The parameter or observable to report. The default is the parameter of interest.
        """,
    "cl": """
        cl : float, optional
            The confidence level, such as 0.95. The default is one standard deviation, 0.6827.
        """,
    "level": """
        level : float, default 0.05
            The CLs at which a signal is excluded. 0.05 gives a limit at 95% CL.
        """,
    "calctype": """
        calctype : {"asymptotics", "toybased"}, default "asymptotics"
            Where p-values come from. The asymptotic formulae allow for ε, but with fewer than about five
            events in the bins that matter, only toys are valid.
        """,
    "limit_statistic": """
        test_stat : {"qtilde", "q"}, default "qtilde"
            The test statistic, as in pyhf. "qtilde" keeps the fitted signal at 0 or above.
        """,
    "test_stat": """
        test_stat : {"qtilde", "q", "q0"}, default "qtilde"
            The test statistic, as in pyhf. "qtilde" keeps the fitted signal at 0 or above. "q0" is for
            discovery, and always tests 0.
        """,
    "calc_base_dist": """
        calc_base_dist : {"normal", "clipped_normal"}, default "normal"
            As in pyhf: "clipped_normal" keeps the expected band from a negative signal.
        """,
    "fit_settings": """
        init_pars : array_like, optional
            A starting value for each parameter. The default is the model's.
        par_bounds : array_like, optional
            A low and a high bound for each parameter. By default only the bounds that were written in the
            measurement or on ``model.config`` hold, and a factor stays at 0 or above.
        fixed_params : array_like of bool, optional
            Which parameters to hold at their starting values. They still count in their constraint term.
        """,
    "bartlett": """
        bartlett : {"adjusted", "conditional", "published", "none", "toys"}, default "adjusted"
            How p-values allow for ε. The default is this package's own, and covers best. "published" is the
            papers' Bartlett factor, "conditional" a variant of it, and "toys" checks the default with toys.
            Without ε they are all the same.
        """,
    "optimizer": """
        optimizer : {"newton", "minuit"}, default "newton"
            With "minuit", iminuit descends first, and our fitter checks and finishes each fit.
        """,
    "toy_options": """
        ntoys : int, optional
            How many toys to draw under each hypothesis, where any are drawn. The default is 2,000. A limit
            or an interval then draws more, until it is precise.
        seed : int, optional
            The seed of the toys. By default it is random, and a result from toys records it.
        executor : int, str, Executor or distributed.Client, optional
            Where toys and the points of a scan or a grid run: a number of local processes, the address of a
            Dask scheduler, or an executor. The numbers do not depend on it. The default is this process.
        track_progress : bool, optional
            Whether that work shows a progress bar on standard error.
        """,
    "errors": """
        InputError
            If an argument is wrong, or the data do not belong to the model.
        FitError
            If a fit does not converge.
        """,
    "scan_options": """
        target : {"interval", "significance", "cls", "limit", "tension"}, default "interval"
            What to follow. Every point has the interval and the goodness of fit as well.
        poi_test : float, default 1
            The signal strength whose exclusion is followed, for "cls" and "limit".
        level : float, default 0.05
            The CLs at which that signal is excluded.
        against : str or list of str, optional
            For "tension" in a combination: the measurements to set against the others. By default the
            tension is that of the whole fit.
        """,
}
_CLEAN_PASSAGES = {name: inspect.cleandoc(text).rstrip() for name, text in _PASSAGES.items()}


def with_shared_docs[Function: Callable[..., Any]](function: Function) -> Function:
    """Put the passage above in the place of each `$name` in a docstring."""
    function.__doc__ = Template(inspect.cleandoc(function.__doc__ or "")).substitute(_CLEAN_PASSAGES)
    return function
