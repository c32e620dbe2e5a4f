"""The named things in an HS3 file, and the parameter settings of one of its analyses."""

import logging
import math
import re
from collections.abc import Iterable, Sequence
from typing import Any

from pyhf_gvm.errors import InputError, naming, near_misses, some_of
from pyhf_gvm.spec.names import as_list
from pyhf_gvm.spec.parameter_sets import Bounds, Json
from pyhf_gvm.spec.validation import require_known, require_unique, validate_document

log = logging.getLogger(__name__)

OUR_SECTION = "pyhf_gvm"
"""In "misc", where our writer keeps what HS3 has no place for."""
_NEWEST_VERSION = (0, 3)
_ANALYSIS_KEYS = (
    *("name", "likelihood", "init", "domains", "domain"),
    *("parameters_of_interest", "parameter_of_interest", "aux_likelihood_terms"),
)
_LIKELIHOOD_KEYS = ("name", "distributions", "data", "aux_distributions")
_REMARKS = ("dict", "tags", "description")


def is_hs3(content: Any) -> bool:
    return isinstance(content, dict) and "distributions" in content and "channels" not in content


def is_asimov_name(name: str) -> bool:
    return "asimov" in name.casefold()


class Document:
    def __init__(self, content: Json, analysis: str | None) -> None:
        validate_document(content, "hs3")
        self.version = _version(content)
        packages = content.get("metadata", {}).get("packages", ())
        self.is_from_root = "ROOT_internal" in content.get("misc", {}) or "ROOT" in str(packages)
        self.is_ours = OUR_SECTION in content.get("misc", {})
        self.distributions, self.functions, self.data, likelihoods, domains, points = (
            _by_name(content, section)
            for section in (
                "distributions",
                "functions",
                "data",
                "likelihoods",
                "domains",
                "parameter_points",
            )
        )
        analyses = _by_name(content, "analyses") or {name: {"likelihood": name} for name in likelihoods}
        analyses = _with_counts(analyses, likelihoods, self.data) or analyses
        self.name, self.analysis = _chosen(analyses, likelihoods, analysis)
        with naming(f'analysis "{self.name}"'):
            if "prior" in self.analysis:
                raise InputError('it has a "prior", which a likelihood cannot hold. Remove it.')
            _require_read(self.analysis, _ANALYSIS_KEYS)
            self.likelihood = None
            if analyses:
                self.likelihood = named("likelihood", self.analysis["likelihood"], likelihoods)
                with naming(f'likelihood "{self.likelihood["name"]}"'):
                    _require_read(self.likelihood, _LIKELIHOOD_KEYS)
            own_domains = as_list(self.analysis.get("domains", self.analysis.get("domain", [])))
            self.ranges = _ranges(_with_default("domain", "default_domain", own_domains, domains))
            start = as_list(self.analysis.get("init", []))
            chosen = _with_default("parameter point", "default_values", start, points)
        settings = {each["name"]: each for point in chosen for each in point["parameters"]}
        # ROOT gives some ranges beside the values, and leaves them out of the default domain.
        beside = [each for each in settings.values() if "min" in each or "max" in each]
        self.ranges = _ranges([{"axes": beside}]) | self.ranges
        self.values = {name: float(each["value"]) for name, each in settings.items()}
        self.constants = {name for name, each in settings.items() if each.get("const")}


def _require_read(part: Json, keys: Sequence[str]) -> None:
    """A key that was passed over could hold a constraint."""
    if unknown := [key for key in part if key not in (*keys, *_REMARKS)]:
        hint = near_misses(unknown[0], keys) or " Remove it, if it does not change the likelihood."
        raise InputError(f'the key "{unknown[0]}" is not supported.{hint}')


def named(what: str, name: str, known: Json) -> Json:
    require_known(what, [name], known)
    return known[name]


def _by_name(content: Json, section: str) -> dict[str, Json]:
    """An exact repeat does no harm. ROOT writes one for each ModelConfig of a workspace."""
    found: dict[str, Json] = {}
    for each in content.get(section, ()):
        if found.setdefault(each["name"], each) != each:
            require_unique(section, [each["name"]] * 2)
    return found


def _with_counts(analyses: Json, likelihoods: Json, data: Json) -> dict[str, Json]:
    """Our export has an analysis whose data have no bins, for ROOT. That writes them back without axes."""
    empty = [name for name, each in data.items() if not each.get("contents", each.get("axes"))]
    return {
        name: analysis
        for name, analysis in analyses.items()
        if not any(each in empty for each in likelihoods.get(analysis["likelihood"], {}).get("data", ()))
    }


def _version(content: Json) -> tuple[int, ...]:
    written = str(content.get("metadata", {}).get("hs3_version", "0.2"))
    if not (found := re.match(r"v?([0-9]{1,4})\.([0-9]{1,4})", written)):
        raise InputError(f'"hs3_version" is "{written[:40]}", which is no version number.')
    if (version := (int(found[1]), int(found[2]))) > _NEWEST_VERSION:
        raise InputError(f'"hs3_version" is "{written[:40]}", but this release reads up to 0.3.')
    return version


def _chosen(analyses: Json, likelihoods: Json, wanted: str | None) -> tuple[str, Json]:
    """By default the first with real data. ROOT lists the one with Asimov data before it."""
    if wanted is not None:
        return wanted, named("analysis", wanted, analyses)
    if not analyses:
        return "measurement", {}

    def has_real_data(analysis: Json) -> bool:
        data = likelihoods.get(analysis["likelihood"], {}).get("data", ())
        return not any(is_asimov_name(str(each)) for each in data)

    first, *others = [name for name, each in analyses.items() if has_real_data(each)] or analyses
    if others:
        log.warning('The file has several analyses. Using "%s", and not %s.', first, some_of(others))
    return first, analyses[first]


def _with_default(what: str, default: str, names: Iterable[str], known: Json) -> list[Json]:
    """Later ones win."""
    return [named(what, name, known) for name in [*([default] if default in known else []), *names]]


def _ranges(domains: Iterable[Json]) -> dict[str, Bounds]:
    return {
        axis["name"]: (_end(axis.get("min"), -math.inf), _end(axis.get("max"), math.inf))
        for domain in domains
        for axis in domain.get("axes") or ()
    }


def _end(written: float | None, without: float) -> float:
    return without if written is None else float(written)
