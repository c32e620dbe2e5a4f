"""Small invented inputs that are installed with the package, to try things on."""

from pathlib import Path

from pyhf_gvm.combination.combination import Combination
from pyhf_gvm.errors import InputError, near_misses
from pyhf_gvm.extension.model import Model
from pyhf_gvm.extension.workspace import Workspace
from pyhf_gvm.files.packaged import packaged_folder

__all__ = ["combination", "measurement", "path", "search", "workspace"]


def path(name: str) -> Path:
    """Find one of the example files.

    Parameters
    ----------
    name : str
        Its path within the repository's ``examples`` folder. The JSON, YAML and CSV files are installed.

    Returns
    -------
    pathlib.Path
        Where the file is on this machine.

    Raises
    ------
    InputError
        If there is no such file.

    Examples
    --------
    >>> import pyhf_gvm as gvm
    >>> gvm.examples.path("combination/table.csv").name
    'table.csv'
    """
    folder = packaged_folder("example_files", "examples")
    if not (folder / name).is_file():
        known = [file.relative_to(folder).as_posix() for file in folder.rglob("*.*")]
        raise InputError(f'there is no example file "{name}".{near_misses(name, known)}')
    return folder / name


def workspace() -> Workspace:
    """Load a small search, without any error on an error.

    It has a signal region ``SR`` of three bins, a control region ``CR``, and the signal strength ``mu``.

    Returns
    -------
    Workspace
        A new copy of ``examples/workspace.json``.

    Examples
    --------
    >>> import pyhf_gvm as gvm
    >>> gvm.examples.workspace().channels
    ['CR', 'SR']
    """
    return Workspace.load(path("workspace.json"))


def search() -> tuple[list[float], Model]:
    """Give the data and the model of that search, with ε = 0.4 on its ``bkg_theory`` uncertainty.

    Returns
    -------
    data : list of float
        The whole data vector.
    model : Model
        Its model.

    Examples
    --------
    >>> import pyhf_gvm as gvm
    >>> data, model = gvm.examples.search()
    >>> model
    <pyhf_gvm.Model: 4 bins, 10 parameters, 1 terms, POI 'mu'>
    """
    return _data_and_model(workspace().with_epsilon({"bkg_theory": 0.4}))


def measurement() -> tuple[list[float], Model]:
    """Give the data and the model of an observed signal, with ε = 0.3 on a rare background.

    The channels are ``SR_electron``, ``SR_muon`` and ``CR``. The file is
    ``examples/measurement/workspace.json``.

    Returns
    -------
    data : list of float
        The whole data vector.
    model : Model
        Its model.

    Examples
    --------
    >>> import pyhf_gvm as gvm
    >>> data, model = gvm.examples.measurement()
    >>> model.config.channels
    ['CR', 'SR_electron', 'SR_muon']
    """
    plain = Workspace.load(path("measurement/workspace.json"))
    return _data_and_model(plain.with_epsilon({"rare_cross_section": 0.3}))


def combination() -> Combination:
    """Load four measurements of one quantity, of which the last is an outlier.

    Each has a ``stat`` and a ``syst`` error of 1, and the second has ε = 0.2.

    Returns
    -------
    Combination
        A new copy of ``examples/combination/four_with_outlier.yaml``.

    Examples
    --------
    >>> import pyhf_gvm as gvm
    >>> gvm.examples.combination()
    <Combination of 4 measurements of mu, with 2 sources>
    """
    return Combination.load(path("combination/four_with_outlier.yaml"))


def _data_and_model(chosen: Workspace) -> tuple[list[float], Model]:
    model = chosen.model()
    return chosen.data(model), model
