"""The linearsys and formula modifiers, in the form of pyhf's builders and appliers."""

from typing import Any

import numpy as np
import pyhf
from pyhf.modifiers import histfactory_set, lumi_builder, normfactor_combined

from pyhf_gvm.extension.backends import array_module
from pyhf_gvm.extension.interpolations import builder_and_applier
from pyhf_gvm.spec.formulas import parse
from pyhf_gvm.spec.modifiers.formula import FormulaFactor, expressions, parameters_used
from pyhf_gvm.spec.modifiers.linearsys import Linearsys
from pyhf_gvm.spec.parameters import Json


class _ListingBuilder:
    """pyhf shows this every channel, sample and modifier of one type in turn. It lists those that exist."""

    is_shared = True

    def __init__(self, config: Any) -> None:
        self.config = config
        self.uses: list[tuple[str, str, Json]] = []

    def append(self, key: str, channel: str, sample: str, modifier: Json | None, _: Json | None) -> None:
        if modifier:
            self.uses.append((channel, sample, modifier))

    def finalize(self) -> list[tuple[str, str, Json]]:
        return self.uses


class LinearsysBuilder(_ListingBuilder):
    @property
    def required_parsets(self) -> dict[str, list[Json]]:
        sizes = {modifier["name"]: len(modifier["data"]["responses"]) for *_, modifier in self.uses}
        return {
            name: [
                {
                    "paramset_type": "constrained_by_normal",
                    "n_parameters": size,
                    "is_scalar": False,
                    "inits": (Linearsys.init,) * size,
                    "bounds": (Linearsys.bounds,) * size,
                    "fixed": False,
                    "auxdata": (Linearsys.init,) * size,
                }
            ]
            for name, size in sizes.items()
        }


class LinearsysApplier:
    """The summed shift of every linearsys."""

    name = "linearsys"
    op_code = "addition"

    def __init__(
        self,
        modifiers: list[tuple[str, str]],
        pdfconfig: Any,
        builder_data: list[tuple[str, str, Json]],
        batch_size: int | None = None,
    ) -> None:
        # These parameters come after those of pyhf's seven types.
        self.start = min((pdfconfig.par_slice(name).start for name, _ in modifiers), default=pdfconfig.npars)
        self.batch_size = batch_size or 1
        self.responses = np.zeros((pdfconfig.npars - self.start, len(pdfconfig.samples), pdfconfig.nmaindata))
        for channel, sample, modifier in builder_data:
            own = pdfconfig.par_slice(modifier["name"])
            rows = slice(own.start - self.start, own.stop - self.start)
            place = rows, pdfconfig.samples.index(sample), pdfconfig.channel_slices[channel]
            self.responses[place] = modifier["data"]["responses"]

    def apply(self, pars: Any) -> Any:
        """(1, samples, batch, bins), or None if there is no linearsys."""
        if not len(self.responses):
            return None
        tensorlib, _ = pyhf.get_backend()
        own = tensorlib.reshape(pars, (self.batch_size, -1))[:, self.start :]
        return tensorlib.einsum("ap,psb->sab", own, self.responses)[None]


class FormulaBuilder(_ListingBuilder):
    @property
    def required_parsets(self) -> dict[str, list[Json]]:
        """Those that no other modifier brings."""
        owned = {name for name, kind in self.config.modifiers if kind != FormulaFactor.name}
        used = {name for *_, modifier in self.uses for name in parameters_used(modifier["data"])}
        free = {"paramset_type": "unconstrained", "n_parameters": 1, "is_scalar": True, "fixed": False}
        free |= {"inits": (FormulaFactor.init,), "bounds": (FormulaFactor.bounds,)}
        return {name: [free] for name in sorted(used) if owned.isdisjoint({name, name.partition("[")[0]})}


class FormulaApplier:
    """The product of every formula."""

    name = "formula"
    op_code = "multiplication"

    def __init__(
        self,
        modifiers: list[tuple[str, str]],
        pdfconfig: Any,
        builder_data: list[tuple[str, str, Json]],
        batch_size: int | None = None,
    ) -> None:
        self.batch_size = batch_size or 1
        numbers: dict[str, int] = {}
        self.places = {name: pdfconfig.par_slice(name).start for name in pdfconfig.par_order}
        self.places |= {name: place for place, name in enumerate(pdfconfig.par_names)}
        # For each use, sample and bin: which formula, counting from 1. Number 0 is a factor of 1.
        self.chosen = np.zeros((len(modifiers), len(pdfconfig.samples), pdfconfig.nmaindata), dtype=int)
        for channel, sample, modifier in builder_data:
            texts = expressions(modifier["data"], pdfconfig.channel_nbins[channel])
            place = modifiers.index((modifier["name"], self.name)), pdfconfig.samples.index(sample)
            self.chosen[place][pdfconfig.channel_slices[channel]] = [
                numbers.setdefault(text, len(numbers) + 1) for text in texts
            ]
        self.formulas = list(map(parse, numbers))

    def apply(self, pars: Any) -> Any:
        """(modifiers, samples, batch, bins), or None if there is no formula."""
        if not self.formulas:
            return None
        arrays = array_module()
        columns = arrays.reshape(pars, (self.batch_size, -1)).T
        ones = arrays.ones(self.batch_size)
        values = [
            ones * each.evaluated([columns[self.places[name]] for name in each.parameters], arrays)
            for each in self.formulas
        ]
        return arrays.swapaxes(arrays.stack([ones, *values])[self.chosen], 2, 3)


class LumiApplier(normfactor_combined):
    """pyhf's own lumi applier would add two lumi parameters together. As a factor, one is a normfactor."""

    name = "lumi"


MODIFIER_SET = {
    **histfactory_set,
    "histosys": builder_and_applier("histosys"),
    "normsys": builder_and_applier("normsys"),
    "lumi": (lumi_builder, LumiApplier),
    "linearsys": (LinearsysBuilder, LinearsysApplier),
    "formula": (FormulaBuilder, FormulaApplier),
}
