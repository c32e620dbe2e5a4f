"""The edits that a command makes to a published workspace, always in one order."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from pyhf_gvm.errors import naming
from pyhf_gvm.spec.edits import Epsilon, with_epsilon
from pyhf_gvm.spec.parameters import Json
from pyhf_gvm.spec.patches import Patch, apply_patches
from pyhf_gvm.spec.settings import apply_settings
from pyhf_gvm.spec.structure import Spec


@dataclass(frozen=True)
class Preparation:
    """Patches, then settings, then ε. Wildcards therefore reach the parameters that a signal brings."""

    measurement: str | None = None
    patches: Sequence[tuple[str, Patch]] = ()
    """Each with what an error should call it."""
    settings: Json | None = None
    settings_name: str = "settings"
    epsilon: Mapping[str, Epsilon] = field(default_factory=dict)

    def applied_to(self, spec: Json) -> Spec:
        """The edited copy of a validated workspace."""
        if self.patches:
            # Together, as one patch may leave a workspace that only the next makes valid.
            with naming(" and ".join(name for name, _ in self.patches)):
                spec = apply_patches(spec, [patch for _, patch in self.patches], self.measurement)
        if self.settings:
            with naming(self.settings_name):
                spec = apply_settings(spec, self.settings)
        return with_epsilon(spec, self.epsilon) if self.epsilon else dict(spec)
