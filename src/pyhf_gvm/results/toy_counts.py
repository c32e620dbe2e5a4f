"""How many toys stand behind a result."""

from collections.abc import Sequence
from dataclasses import dataclass


@dataclass(frozen=True)
class ToyCount:
    """How many toys stand behind a result.

    Attributes
    ----------
    requested : int
        How many were drawn, under all hypotheses together.
    failed : int
        How many of their fits failed. These are left out of the result.
    seed : int
        The seed that repeats them.

    Examples
    --------
    >>> import pyhf_gvm as gvm
    >>> data, model = gvm.examples.search()
    >>> gvm.infer.cls(1.0, data, model, calctype="toybased", ntoys=100, seed=1).toys
    ToyCount(requested=200, failed=0, seed=1)
    """

    requested: int
    failed: int
    seed: int

    def __add__(self, other: ToyCount) -> ToyCount:
        return ToyCount(self.requested + other.requested, self.failed + other.failed, self.seed)


def toy_notes(
    toys: ToyCount | None, error: float | None, of_band: Sequence[float] | None = None
) -> list[str]:
    notes = [f"{toys.requested} toys with seed {toys.seed}; {toys.failed} fits failed."] if toys else []
    band = f", and {', '.join(f'{each:.2g}' for each in of_band)} for the band" if of_band else ""
    return notes + ([] if error is None else [f"Monte Carlo error {error:.2g}{band}."])
