"""What a modifier type says about itself. Each overrides only what differs from the defaults here."""

from collections.abc import Iterable, Mapping, Sequence
from types import MappingProxyType
from typing import Any, Literal, NamedTuple

from pyhf_gvm.arrays import Array
from pyhf_gvm.errors import InputError
from pyhf_gvm.spec.parameter_sets import Bounds, Constraint, Json, Parameters, ParameterSet

Effect = Literal["shift", "norm", "factor", "bin_factor", "formula"]
"""How a sample's yields change: by an added shift, by an interpolated factor, by the parameter itself as
a factor, by one parameter as a factor in each bin, or by a formula as a factor."""


class Use(NamedTuple):
    """One modifier on one sample."""

    channel: str
    sample: str
    nominal: Sequence[float]
    data: Any


class Correlation(NamedTuple):
    """The positions of correlated parameters, and their correlation matrix."""

    indices: Sequence[int]
    matrix: Any


class ModifierType:
    """A type's parameters, its checks, and its form in plain pyhf."""

    name: str
    effect: Effect
    init: float
    """Each parameter's starting value, and the centre of a normal constraint."""
    bounds: Bounds
    constraint: Constraint = None

    is_scalar = True
    """Whether a name stands for one parameter, and not for `name[0]`, `name[1]` and so on."""
    is_ordered_by_name = False
    """Otherwise its parameters are in order of first appearance."""
    has_independent_scales = False
    """Whether an ε gives each component a variance scale of its own, unless the user says otherwise."""
    holds_a_covariance = False
    """Whether its components are directions of one covariance, which mean nothing one by one."""
    shares_parameter_with: str | None = None
    """An earlier type whose parameter it uses, if they have the same name."""
    takes_sigmas = False
    """Whether a measurement may set the widths of its constraint."""
    required_settings: Json = MappingProxyType({})
    """What a measurement must set, with an example of each."""
    is_in_pyhf = True
    interpolation_codes: tuple[str, str] | None = None
    """The smooth one, which is the default, and the older one with a corner at 0."""
    is_mc_statistic = False
    """Whether it stands for the size of a simulated sample, which plots keep apart."""
    can_be_signal = True
    """Whether it makes sense to test a parameter of this type against 0."""

    def parameters(self, name: str, start: int, uses: Sequence[Use]) -> ParameterSet:
        """The parameters of one name, before a measurement's settings. A scalar gets no `uses`."""
        return self.default_parameters(name, start, 1)

    def default_parameters(self, name: str, start: int, size: int) -> ParameterSet:
        """That many floating parameters. A normal constraint has unit width."""
        inits = (self.init,) * size
        auxdata, sigmas = (inits, (1.0,) * size) if self.constraint == "normal" else (None, None)
        bounds, fixed = (self.bounds,) * size, (False,) * size
        return ParameterSet(
            name, self.name, self.constraint, start, self.is_scalar, inits, bounds, fixed, auxdata, sigmas
        )

    def parameter_names(self, modifier: Json) -> list[str]:
        """Of the parameter sets that one modifier depends on."""
        return [modifier["name"]]

    def renamed(self, modifier: Json, names: Mapping[str, str]) -> Json:
        return {**modifier, "name": names[modifier["name"]]} if modifier["name"] in names else modifier

    def check(self, modifiers: Mapping[str, Any], bins: int) -> None:
        """Refuse what the schema cannot, in the data (by name) of one sample's modifiers of this type."""

    def check_shared(self, name: str, data: Any, first: Any) -> None:
        """Refuse data that do not fit those of the name's first use. Not asked of a scalar."""

    def shifts(self, modifiers: Sequence[Any], nominal: Array) -> tuple[Array, Array]:
        """For a shift: the odd and the even part of the effect, with a row for each parameter of each.

        `nominal` has a row for each modifier: the yields of its sample.
        """
        raise NotImplementedError

    def variations(self, modifiers: Iterable[Any]) -> Iterable[tuple[float, float]]:
        """For a norm: each one's factors at +1σ and −1σ."""
        raise NotImplementedError

    def pyhf_reads(self, name: str) -> bool:
        """Whether stock pyhf accepts a modifier of this type and name."""
        return self.is_in_pyhf

    def for_pyhf(self, modifier: Json) -> Json:
        """The modifier with numbers that give our yields in pyhf too."""
        return modifier

    def export_loss(self, name: str) -> str | None:
        """What a plain workspace would lose of this modifier, as words to put before its name."""
        return None

    def exported(
        self, sample: Json, parameters: Parameters, correlations: Sequence[Correlation]
    ) -> list[Json]:
        """For a type that is not in pyhf: the modifiers that stand in for the sample's own of this type."""
        raise NotImplementedError

    def exported_settings(self, parameter_set: ParameterSet, written: Json) -> list[Json]:
        """For a type that is not in pyhf: a measurement's entries for the parameters that stand in."""
        raise NotImplementedError


def require_one_per_bin(what: str, values: Sequence[Any], bins: int) -> None:
    if len(values) != bins:
        raise InputError(f"{what} has {len(values)} values for {bins} bins. Give one for each bin.")


def common_size(kind: str, name: str, sizes: Sequence[int]) -> int:
    """The number of parameters, which every use of a name must agree on."""
    if len(set(sizes)) > 1:
        raise InputError(
            f'{kind} "{name}" has {min(sizes)} parameters in one place and {max(sizes)} in another. '
            "A shared name needs the same number everywhere: rename one."
        )
    return sizes[0]


class BinUncertainty(ModifierType):
    """A constrained factor for each bin, whose data are the absolute uncertainty of each yield."""

    effect = "bin_factor"
    init = 1.0
    bounds = (1e-10, 10.0)
    is_scalar = False
    is_mc_statistic = True

    def check(self, modifiers: Mapping[str, Any], bins: int) -> None:
        for name, uncertainties in modifiers.items():
            require_one_per_bin(f'{self.name} "{name}"', uncertainties, bins)
