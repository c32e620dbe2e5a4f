"""Choose one of a workspace's measurements."""

from pyhf_gvm.errors import InputError
from pyhf_gvm.spec.parameters import Json
from pyhf_gvm.spec.structure import Spec, parameters_in
from pyhf_gvm.spec.validation import require_known


def measurement_index(spec: Json, measurement: str | int | None) -> int:
    """The position of a measurement, given by name or by position. The default is the first."""
    names = [each["name"] for each in spec["measurements"]]
    if isinstance(measurement, str):
        require_known("measurement", [measurement], names)
        return names.index(measurement)
    if not -len(names) <= (measurement or 0) < len(names):
        raise InputError(f"there is no measurement {measurement}: the workspace has {len(names)}.")
    return (measurement or 0) % len(names)


def with_poi(spec: Json, measurement: str | int | None, poi: str) -> Spec:
    """The workspace with another parameter of interest in one measurement."""
    parameters_in(spec).index(poi)
    measurements = list(spec["measurements"])
    index = measurement_index(spec, measurement)
    measurements[index] = {**measurements[index], "config": {**measurements[index]["config"], "poi": poi}}
    return {**spec, "measurements": measurements}
