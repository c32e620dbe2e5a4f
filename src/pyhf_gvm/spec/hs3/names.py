"""The names in an HS3 file that we write."""

import re
from itertools import chain, count

from pyhf_gvm.spec.compiled import CompiledModel

_RESERVED = (
    r"[0-9].*|nom_.*|model_.*|.*Constraint|simPdf|channelCat"
    r"|[extyz]?|pi|PI|EULER|pow|exp|log|abs|a?(sin|cos|tan)h?"
)
"""Names that ROOT makes itself, or that mean something else in its expressions."""


class Names:
    """Names that ROOT takes: letters, digits and underscores, each used once."""

    def __init__(self, model: CompiledModel) -> None:
        self._given: dict[str, str] = {}
        self._taken: set[str] = set()
        self.originals: dict[str, str] = {}
        owners = model.parameters.owners
        scalars = [each.name for each in model.parameters.sets.values() if each.is_scalar]
        for name in sorted(scalars, key=lambda name: not name.isidentifier()):
            self.of(name)
        self.parameters = [
            self.of(label)
            if owner.is_scalar or owner.kind == "linearsys"
            else self.new(f"gamma_{owner.name}_bin_{index - owner.start}")
            for index, (owner, label) in enumerate(zip(owners, model.labels, strict=True))
        ]
        """Of the model's parameters, in order."""

    def of(self, original: str) -> str:
        """The same for every call."""
        if original not in self._given:
            self._given[original] = self.new(original, original)
        return self._given[original]

    def new(self, wanted: str, original: str | None = None) -> str:
        stem = re.sub(r"[^A-Za-z0-9_]", "_", wanted.removesuffix("]"))
        stem = f"p_{stem}_" if re.fullmatch(_RESERVED, stem) else stem
        numbered = (f"{stem}_{number}" for number in count(1))
        name = next(each for each in chain([stem], numbered) if each not in self._taken)
        self._taken.add(name)
        if original not in (None, name):
            self.originals[name] = str(original)
        return name
