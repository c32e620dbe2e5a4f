"""The linearsys modifier, in the form of pyhf's builders and appliers."""

from typing import Any

import numpy as np
import pyhf
from pyhf.modifiers import histfactory_set, lumi_builder, normfactor_combined

from pyhf_gvm.spec.modifiers.linearsys import Linearsys
from pyhf_gvm.spec.parameters import Json


class LinearsysBuilder:
    """pyhf shows this every channel, sample and linearsys in turn."""

    is_shared = True

    def __init__(self, config: Any) -> None:
        self.config = config
        self.required_parsets: dict[str, list[Json]] = {}
        self.uses: list[tuple[str, str, Json]] = []

    def append(self, key: str, channel: str, sample: str, modifier: Json | None, _: Json | None) -> None:
        if modifier:
            size = len(modifier["data"]["responses"])
            self.uses.append((channel, sample, modifier))
            self.required_parsets[modifier["name"]] = [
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

    def finalize(self) -> list[tuple[str, str, Json]]:
        return self.uses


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
        # These parameters come last, after those of pyhf's seven types.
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


class LumiApplier(normfactor_combined):
    """pyhf's own lumi applier would add two lumi parameters together. As a factor, one is a normfactor."""

    name = "lumi"


MODIFIER_SET = {
    **histfactory_set,
    "lumi": (lumi_builder, LumiApplier),
    "linearsys": (LinearsysBuilder, LinearsysApplier),
}
