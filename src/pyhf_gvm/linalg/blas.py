"""SciPy's BLAS and LAPACK, for matrices stored row by row. Compiled.

A symmetric matrix lives in its upper triangle, and its Cholesky factor is U, with UᵀU the matrix.
Fortran sees every matrix transposed, which is why the flags below look the wrong way round.
"""

import cython
from cython import address as at
from cython import int as Size
from cython.cimports.scipy.linalg.cython_blas import dgemm, dgemv, dsyrk, dtrsm, dtrsv
from cython.cimports.scipy.linalg.cython_lapack import dpotrf, dpotri

if not cython.compiled:
    from pyhf_gvm.linalg.memory import Bool, Nothing, Vector, add_scaled, copy, dot, sqrt

_SMALL_MATRIX = cython.declare(Size, 256)
"""With fewer entries than this, a call to BLAS costs more than the arithmetic."""
_SMALL_TRIANGLE = cython.declare(Size, 24)
"""The same, for the rows of a Cholesky factor."""


@cython.cfunc
@cython.exceptval(check=False)
def add_product(rows: Size, columns: Size, matrix: Vector, stride: Size, x: Vector, out: Vector) -> Nothing:
    """out += A x. `stride` is the distance between rows."""
    one, step = cython.declare(cython.double, 1.0), cython.declare(Size, 1)
    if cython.cast(cython.double, rows) * columns < _SMALL_MATRIX:
        for row in range(rows):
            out[row] += dot(columns, matrix + row * stride, x)
    else:
        dgemv("T", at(columns), at(rows), at(one), matrix, at(stride), x, at(step), at(one), out, at(step))


@cython.cfunc
@cython.exceptval(check=False)
def add_transposed_product(
    rows: Size, columns: Size, matrix: Vector, stride: Size, x: Vector, out: Vector
) -> Nothing:
    """out += Aᵀ x."""
    one, step = cython.declare(cython.double, 1.0), cython.declare(Size, 1)
    if cython.cast(cython.double, rows) * columns < _SMALL_MATRIX:
        for row in range(rows):
            add_scaled(columns, x[row], matrix + row * stride, out)
    else:
        dgemv("N", at(columns), at(rows), at(one), matrix, at(stride), x, at(step), at(one), out, at(step))


@cython.cfunc
@cython.exceptval(check=False)
def add_gram(rows: Size, columns: Size, matrix: Vector, out: Vector) -> Nothing:
    """out += AᵀA, in the upper triangle."""
    one = cython.declare(cython.double, 1.0)
    if rows and columns:
        dsyrk("L", "N", at(columns), at(rows), at(one), matrix, at(columns), at(one), out, at(columns))


@cython.cfunc
@cython.exceptval(check=False)
def row_products(
    rows: Size, other_rows: Size, length: Size, first: Vector, second: Vector, out: Vector
) -> Nothing:
    """out = A Bᵀ: the product of each row of the first with each row of the second."""
    one = cython.declare(cython.double, 1.0)
    zero = cython.declare(cython.double, 0.0)
    m, n, k = at(other_rows), at(rows), at(length)
    if rows and other_rows:
        dgemm("T", "N", m, n, k, at(one), second, k, first, k, at(zero), out, m)


@cython.cfunc
@cython.exceptval(check=False)
def cholesky(size: Size, matrix: Vector) -> Bool:
    """In place. False if the matrix is not positive definite."""
    failed: Size = 0
    if size > _SMALL_TRIANGLE:
        dpotrf("L", at(size), matrix, at(size), at(failed))
        return failed == 0
    for i in range(size):
        row = matrix + i * size
        for above in range(i):
            add_scaled(size - i, -matrix[above * size + i], matrix + above * size + i, row + i)
        if not row[i] > 0:
            return False
        inverse_root = 1 / sqrt(row[i])
        for j in range(i, size):
            row[j] *= inverse_root
    return True


@cython.cfunc
@cython.exceptval(check=False)
def solve_triangular(size: Size, factor: Vector, x: Vector, transposed: Bool) -> Nothing:
    """x becomes U⁻¹x, or U⁻ᵀx."""
    step: Size = 1
    if size > 3 * _SMALL_TRIANGLE:
        dtrsv("L", "N" if transposed else "T", "N", at(size), factor, at(size), x, at(step))
    elif transposed:
        for i in range(size):
            x[i] /= factor[i * size + i]
            add_scaled(size - i - 1, -x[i], factor + i * size + i + 1, x + i + 1)
    else:
        for i in range(size - 1, -1, -1):
            x[i] = (x[i] - dot(size - i - 1, factor + i * size + i + 1, x + i + 1)) / factor[i * size + i]


@cython.cfunc
@cython.exceptval(check=False)
def solve_factorised(size: Size, factor: Vector, x: Vector) -> Nothing:
    """x becomes (UᵀU)⁻¹x."""
    solve_triangular(size, factor, x, True)
    solve_triangular(size, factor, x, False)


@cython.cfunc
@cython.exceptval(check=False)
def whiten_columns(rows: Size, columns: Size, factor: Vector, matrix: Vector) -> Nothing:
    """A becomes U⁻ᵀA."""
    one = cython.declare(cython.double, 1.0)
    if rows and columns:
        dtrsm("R", "L", "T", "N", at(columns), at(rows), at(one), factor, at(rows), matrix, at(columns))


@cython.cfunc
@cython.exceptval(check=False)
def whiten_rows(rows: Size, columns: Size, factor: Vector, matrix: Vector) -> Nothing:
    """A becomes A U⁻¹."""
    one = cython.declare(cython.double, 1.0)
    if rows and columns:
        dtrsm("L", "L", "N", "N", at(columns), at(rows), at(one), factor, at(columns), matrix, at(columns))


@cython.cfunc
@cython.exceptval(check=False)
def invert_factorised(size: Size, factor: Vector, out: Vector) -> Nothing:
    """out = (UᵀU)⁻¹, in both triangles."""
    failed: Size = 0
    copy(size * size, factor, out)
    if size:
        dpotri("L", at(size), out, at(size), at(failed))
    for row in range(size):
        for column in range(row):
            out[row * size + column] = out[column * size + row]
