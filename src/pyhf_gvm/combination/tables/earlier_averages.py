"""Notice an earlier average that a table lists among its measurements."""

import re
from collections.abc import Sequence

import numpy as np

from pyhf_gvm.arrays import Array
from pyhf_gvm.combination.tables.headings import Heading, vocabulary
from pyhf_gvm.errors import InputError

_AVERAGE_WORDS = vocabulary("average avg mean combined combination comb blue total sum")
_QUALIFIERS = vocabulary("weighted world our pdg overall +")


def require_no_average(names: Sequence[str], values: Array, errors: Array) -> None:
    """Refuse a measurement that, by its name and its numbers, is the average of the others."""
    if len(names) < 3 or not errors.all():
        return
    headings = [Heading.of(name) for name in names]
    for index, heading in enumerate(headings):
        if not _is_named_as_average(heading):
            continue
        # "ATLAS+CMS" beside "ATLAS" and "CMS" is one, and "LEP combined" beside them is not.
        inputs = {word for other in headings if not _is_named_as_average(other) for word in other.words}
        if heading.beyond(_AVERAGE_WORDS | _QUALIFIERS | inputs):
            continue
        weights = np.delete(errors, index) ** -2.0
        mean = np.average(np.delete(values, index), weights=weights)
        # A scale factor can make an average's error larger than the smallest of its inputs'.
        is_mean = errors[index] < 2 * weights.max() ** -0.5 and abs(values[index] - mean) < 2 * errors[index]
        if is_mean or np.isclose(values[index], np.delete(values, index).sum(), rtol=1e-3, atol=0):
            raise InputError(
                f'"{heading.name}" looks like the average or sum of the others, which would count twice. '
                'If it is, put "# " before its name. If it is independent of them, rename it.'
            )


def _is_named_as_average(heading: Heading) -> bool:
    return heading.has(_AVERAGE_WORDS) or bool(re.search(r"[A-Z] ?\+ ?[A-Z]", heading.name))
