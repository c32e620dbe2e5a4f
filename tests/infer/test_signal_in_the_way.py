"""What is said about backgrounds and parts must not hang on the POI's bounds or on its few stray events."""

import numpy as np
import pytest
from models import misjudged, posed
from scipy import optimize, stats

import pyhf_gvm as gvm
from pyhf_gvm import infer


def search(leak):
    """A signal region, and a control region into which some signal leaks."""

    def channel(name, signal, background):
        return {
            "name": name,
            "samples": [
                {
                    "name": sample,
                    "data": [size],
                    "modifiers": [{"name": by, "type": "normfactor", "data": None}],
                }
                for sample, size, by in (("s", signal, "mu"), ("b", background, "norm"))
            ],
        }

    return gvm.Workspace(
        {
            "channels": [channel("CR", leak, 400.0), channel("SR", 10.0, 20.0)],
            "observations": [{"name": "CR", "data": [441.0]}, {"name": "SR", "data": [25.0]}],
            "measurements": [{"name": "m", "config": {"poi": "mu", "parameters": []}}],
            "version": "1.0.0",
        }
    )


def test_a_mask_that_hides_the_signal_holds_it_at_zero():
    result = infer.yields(*posed(search(0.5).with_mask("SR")))
    assert result.channels["SR"].total == pytest.approx([20 * 441 / 400], rel=1e-4)
    assert result.channels["SR"].uncertainty == pytest.approx([20 * 21 / 400], rel=1e-3)
    assert any("mu is held at 0" in doubt for doubt in result.doubts)


@pytest.mark.parametrize("value", [1, 2])
def test_a_value_that_the_user_sets_is_kept(value):
    result = infer.yields(*posed(search(0.5).with_mask("SR").with_parameters(set={"mu": value})))
    assert result.channels["SR"].total == pytest.approx([10 * value + (441 - 0.5 * value) / 20], rel=1e-4)


def test_regions_do_not_depend_on_the_signal_in_the_file():
    first, second = (
        infer.region_limits(*posed(search(leak)), ["SR"], control=["CR"]).regions[0] for leak in (0.5, 80.0)
    )
    assert first.background == pytest.approx(20 * 441 / 400, rel=1e-4)
    assert [second.background, second.events] == pytest.approx([first.background, first.events], rel=1e-6)


def test_a_part_with_a_deficit_goes_negative():
    counts, signal, background = np.array([[130, 45], [20, 15], [100, 60]])
    saturated = stats.poisson.logpmf(counts, counts)
    common = optimize.minimize_scalar(
        lambda mu: 2 * np.sum(saturated - stats.poisson.logpmf(counts, background + mu * signal)), (0, 1)
    )
    result = infer.split_poi(*posed(misjudged("split_deficit")))
    assert [part.value for part in result.intervals] == pytest.approx([1.5, -1], rel=1e-3)
    assert result.compatibility.p_value == pytest.approx(stats.chi2.sf(common.fun, 1), rel=1e-3)
    assert result.compatibility.p_value == pytest.approx(0.00064, abs=5e-6)


def test_a_written_bound_holds_the_parts():
    workspace = misjudged("split_deficit").with_parameters(bounds={"mu": (0, 10)})
    assert infer.split_poi(*posed(workspace)).compatibility.p_value == pytest.approx(0.0060, abs=5e-5)


def test_parts_that_a_free_background_offsets_keep_their_bound():
    result = infer.split_poi(*posed(search(80.0)))
    assert min(part.pieces[0][0] for part in result.intervals) == 0
