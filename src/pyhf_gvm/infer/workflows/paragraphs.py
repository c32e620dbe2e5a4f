"""The method paragraph for the results of a model."""

from pyhf_gvm.calibration.recipes import DEFAULT_RECIPE, RECIPES
from pyhf_gvm.infer.profiling.arguments import AnyModel, choice, with_shared_docs
from pyhf_gvm.infer.profiling.setup import CALCTYPES, as_compiled
from pyhf_gvm.results.method import paragraph_on_model


@with_shared_docs
def method(model: AnyModel, *, calctype: str = "asymptotics", bartlett: str = DEFAULT_RECIPE) -> str:
    """Write a paragraph for a paper on how this model's results are found, with its references.

    Give the options that the results were computed with. An average has its own, in `Average.method`.

    Parameters
    ----------
    model : Model
        The model, which holds each ε.
    $calctype
    $bartlett

    Returns
    -------
    str
        Plain text, which cites each paper by its authors and its arXiv number.

    Raises
    ------
    InputError
        If an option is not known.

    Examples
    --------
    >>> import pyhf_gvm as gvm
    >>> data, model = gvm.examples.search()
    >>> "ε = 0.4 on bkg_theory" in gvm.infer.method(model)
    True
    """
    compiled = as_compiled(model)
    epsilons: dict[str, list[float]] = {}
    for term in compiled.likelihood.terms.terms:
        owners = {compiled.parameters.owners[index].name for index in term.indices}
        epsilons.setdefault(owners.pop() if len(owners) == 1 else term.name, []).append(term.epsilon)
    return paragraph_on_model(
        epsilons, choice("bartlett", bartlett, RECIPES), choice("calctype", calctype, CALCTYPES)
    )
