"""Put a matrix's rows in the order that their labels call for."""

import re
from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from pyhf_gvm.arrays import Array
from pyhf_gvm.errors import InputError, near_misses
from pyhf_gvm.files.numbers import tidied

Labels = Sequence[str] | None


class LabelledMatrix(NamedTuple):
    """A square matrix as a file has it, with the labels of its rows if it has any."""

    matrix: Array
    labels: Labels

    def ordered(self, wanted: Labels = None) -> Array:
        """Rows with names in the order wanted; rows with bin numbers or edges in rising order."""
        matrix, found = self
        if wanted is not None and len(matrix) != len(wanted):
            raise InputError(f"the matrix has {len(matrix)} rows, but {len(wanted)} are needed.")
        if not found:
            return matrix
        order = numeric_order(found)
        if wanted is not None and (order is None or share_a_label(found, wanted)):
            order = positions(wanted, found)
        return matrix if order is None else matrix[np.ix_(order, order)]


def share_a_label(first: Sequence[str], second: Sequence[str]) -> bool:
    return not set(map(folded, first)).isdisjoint(map(folded, second))


def folded(label: str) -> str:
    """Without case or stray spaces."""
    return " ".join(tidied(label).split())


def positions(wanted: Sequence[str], found: Sequence[str]) -> list[int]:
    """Where each wanted label is. Case and spacing count only if two labels differ by nothing else."""
    key = folded if len(set(map(folded, wanted))) == len(wanted) else str
    label, count = Counter(map(key, found)).most_common(1)[0]
    if count > 1:
        raise InputError(f'the label "{label}" is used {count} times. Each row needs its own.')
    position = {key(label): index for index, label in enumerate(found)}
    for label in wanted:
        if key(label) not in position:
            hint = (
                near_misses(label, found)
                or f' They start with "{found[0]}". If that is a title, put # before it.'
            )
            raise InputError(f'the matrix has labels, but none is "{label}".{hint}')
    return [position[key(label)] for label in wanted]


def _edges(label: str) -> list[str]:
    """The words of a label. An open bin may be written as ">400" or "<200"."""
    return re.sub(r"^(?:<=?|≤)", "-inf ", re.sub(r"^(?:>=?|≥)", "", label)).replace(" to ", " ").split()


def numeric_order(labels: Sequence[str]) -> list[int] | None:
    """The rising order of bin numbers or bin edges; None if the labels are names."""
    words = [_edges(label) for label in labels]
    try:
        starts = [min(float(tidied(word)) for word in each) for each in words]
    except ValueError:
        return None
    is_one_axis = len(set(starts)) == len(starts)
    return np.argsort(starts).tolist() if is_one_axis else list(range(len(starts)))
