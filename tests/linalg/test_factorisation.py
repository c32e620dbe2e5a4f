import numpy as np
import pytest

from pyhf_gvm import InputError
from pyhf_gvm.linalg.factorisation import factorise
from pyhf_gvm.linalg.known_structure import independent_variances, undocumented_rest


@pytest.mark.parametrize("seed", range(20))
def test_the_parts_add_up_and_the_rank_counts_eigenvalues(seed):
    rng = np.random.default_rng(seed)
    size = int(rng.integers(2, 12))
    rows = rng.normal(size=(size, rng.integers(1, size + 1)))
    rows /= np.linalg.norm(rows, axis=1, keepdims=True)
    correlation = (rows @ rows.T).round([1, 2, 5, 16][seed % 4])
    shifts = rng.choice([-1, 1, 1, 0], size) * 10 ** rng.uniform(-12, 12, size)
    active = np.ix_(shifts != 0, shifts != 0)
    parts = factorise(correlation * np.outer(shifts, shifts))
    products = np.outer(shifts, shifts)[active]
    eigenvalues, vectors = np.linalg.eigh(correlation[active])
    assert parts.rank == (eigenvalues > 1e-4).sum() == len(set(parts.pivots))
    assert parts.kept[active] / products == pytest.approx(
        vectors * eigenvalues * (eigenvalues > 1e-4) @ vectors.T, abs=1e-9
    )
    assert (parts.kept + parts.leftover)[active] / products == pytest.approx(correlation[active], abs=1e-9)
    assert not parts.responses[:, shifts == 0].any()


def test_two_experiments_give_two_parameters_named_after_them():
    parts = factorise(np.kron([[1, 0.85], [0.85, 1]], np.ones((3, 3))))
    assert parts.pivots == (0, 3)
    assert parts.responses == pytest.approx(np.repeat([[1, 0.85], [0, np.sqrt(1 - 0.85**2)]], 3, axis=1))
    assert not parts.leftover.any()


@pytest.mark.parametrize(
    ("matrix", "message"), [([[1, 0], [0, -1]], "negative"), ([[1, 3], [3, 4]], "outside")]
)
def test_what_is_no_covariance_is_refused(matrix, message):
    with pytest.raises(InputError, match=message):
        factorise(np.array(matrix, dtype=float))


@pytest.mark.parametrize("unit", [1e-12, 1, 1e12])
def test_variances_of_two_own_controls_and_a_shared_one(unit):
    responses = np.array([[1.0, 0], [0, 1], [1, 1]])
    found = independent_variances(np.array([[5, 2], [2, 9]]) * unit**2, responses, "abc")
    assert found / unit**2 == pytest.approx([5 - 2, 9 - 2, 2])


@pytest.mark.parametrize(
    ("responses", "message"),
    [
        ([[1, 0], [0, 1], [1, 1]], '"a" would need a negative variance, -1'),
        ([[1, 0], [0, 1]], "no variances give row 1, column 2"),
        ([[1, 0], [1, 1], [2, 2]], 'cannot tell "b", "c" apart'),
    ],
)
def test_a_structure_that_cannot_give_the_covariance(responses, message):
    with pytest.raises(InputError, match=message):
        independent_variances(
            np.array([[1.0, 2], [2, 9]]), np.array(responses, float), "abc"[: len(responses)]
        )


def test_the_rest_is_the_difference_and_cannot_be_negative():
    total, documented = np.array([[0.3, 0.1], [0.1, 2]]), np.array([[0.1 + 0.2, 0.1], [0.1, 0.5]])
    assert undocumented_rest(total, documented) == pytest.approx(np.diag([0, 1.5]), abs=1e-14)
    with pytest.raises(InputError, match="exceed the total"):
        undocumented_rest(total, np.diag([0.3, 0.5]))
