"""How many toys stand behind a result."""

from dataclasses import dataclass


@dataclass(frozen=True)
class ToyCount:
    """Those whose fits failed are left out of the result."""

    requested: int
    failed: int
    seed: int

    def __add__(self, other: "ToyCount") -> "ToyCount":
        return ToyCount(self.requested + other.requested, self.failed + other.failed, self.seed)


def toy_notes(toys: ToyCount | None, error: float | None) -> list[str]:
    notes = [f"{toys.requested} toys with seed {toys.seed}; {toys.failed} fits failed."] if toys else []
    return notes + ([] if error is None else [f"Monte Carlo error {error:.2g}."])
