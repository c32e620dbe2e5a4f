"""Split a data vector among densities and stitch it back, as pyhf's `Simultaneous` asks."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pyhf

from pyhf_gvm.arrays import Indices


class Partition:
    """Each part lists the positions that it takes along the last axis."""

    def __init__(self, parts: Sequence[Indices]) -> None:
        self.parts = parts
        self.order = np.argsort(np.concatenate(parts))

    def split(self, data: Any) -> list[Any]:
        tensor = pyhf.get_backend()[0].astensor(data)
        return [tensor[..., part] for part in self.parts]

    def stitch(self, pieces: Sequence[Any]) -> Any:
        return pyhf.get_backend()[0].concatenate(pieces, axis=-1)[..., self.order]
