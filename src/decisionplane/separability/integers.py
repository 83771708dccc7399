"""Exact integer matrices. A float represents its shortest decimal, and an array of floats is scaled to integers."""

import math
from decimal import Context, Decimal
from typing import Any

import numpy as np
from flint import fmpz_mat, nmod_mat
from numpy.typing import NDArray

from decisionplane.utils.arrays import Floats, Ints

# An object array of Python integers, which have arbitrary precision, or an int64 array.
type Integers = NDArray[Any]

# The thread's own context is not used, because a caller may have lowered its precision.
_DECIMAL_CONTEXT = Context(prec=20)
# The modulus for rank computations.
_PRIME = 2**61 - 1
_MAX_FLOAT_BITS = 300
# From this size of the right operand, FLINT multiplies matrices in place of NumPy's int64 product.
_MIN_FLINT_ELEMENTS = 1000


def scale_to_integers(values: Floats) -> Integers:
    """Return the shortest decimals of `values` times one common positive factor; as int64 if they have few digits."""
    max_abs = float(np.abs(values).max(initial=0))
    if 1e-7 <= max_abs < 1e15:
        # A decimal of up to 15 digits that rounds to the float is its shortest decimal.
        scale = 10.0 ** (15 - len(str(int(max_abs))))
        scaled = np.rint(values * scale)
        if (scaled / scale == values).all():
            integers: Integers = scaled.astype(np.int64)
            integers //= np.gcd.reduce(integers, axis=None)
            return integers
    if not max_abs:
        return np.zeros(values.shape, np.int64)
    distinct_values, inverse_indices = np.unique(values, return_inverse=True)
    # A shortest decimal has at most 17 significant digits.
    exponent = 17 - math.floor(math.log10(np.abs(distinct_values[distinct_values != 0]).min()))
    exact_values = [int(Decimal(repr(value)).scaleb(exponent, _DECIMAL_CONTEXT)) for value in distinct_values.tolist()]
    return divide_by_gcd(np.array(exact_values, dtype=object))[inverse_indices].reshape(values.shape)


def divide_by_gcd(integers: Integers) -> Integers:
    """Return `integers` divided by their greatest common divisor. An array of zeros keeps its values."""
    reduced: Integers = integers // (math.gcd(*integers.ravel().tolist()) or 1)
    return reduced


def compute_bit_length(integers: Integers) -> int:
    """Return the number of bits of the largest absolute value in `integers`."""
    return max(int(integers.max(initial=0)), -int(integers.min(initial=0))).bit_length()


def to_floats(integers: Integers | Floats) -> Floats:
    """Return `integers` as correctly rounded floats, divided by a power of two if any has over `_MAX_FLOAT_BITS` bits.

    A float array is returned unchanged.
    """
    if integers.dtype != object:
        return integers.astype(float, copy=False)
    divisor = 1 << max(compute_bit_length(integers) - _MAX_FLOAT_BITS, 0)
    return (integers if divisor == 1 else integers / divisor).astype(float)


def from_floats(values: Floats, precision_bits: int) -> Integers:
    """Return integers that are nearly proportional to `values`, with a largest magnitude of 2 ** `precision_bits`."""
    scaled = np.ldexp(values / np.abs(values).max(), precision_bits)
    return np.array(list(map(int, scaled.ravel().tolist())), dtype=object).reshape(values.shape)


def find_independent_columns(integers: Integers) -> Ints:
    """Return the indices of the pivot columns modulo `_PRIME`.

    These columns are certainly linearly independent, and almost certainly span the others.
    """
    echelon, rank = nmod_mat(to_flint(integers), _PRIME).rref()
    return find_pivot_columns(echelon, rank)


def find_pivot_columns(echelon: Any, rank: int) -> Ints:
    """Return the column of the first non-zero entry in each of the first `rank` rows of a FLINT echelon matrix."""
    pivots = []
    column = 0
    for row in range(rank):
        while echelon[row, column] == 0:
            column += 1
        pivots.append(column)
    return np.array(pivots, dtype=np.intp)


def to_flint(integers: Integers) -> Any:
    """Return a two-dimensional array as a FLINT integer matrix."""
    return fmpz_mat(*integers.shape, integers.ravel().tolist())


def from_flint(matrix: Any) -> Integers:
    """Return a FLINT integer matrix as an object array."""
    return np.array(list(map(int, matrix.entries())), dtype=object).reshape(matrix.nrows(), matrix.ncols())


def multiply_exactly(left: Integers, right: Integers) -> Integers:
    """Return the exact product of the matrix `left` and the matrix or vector `right`, as an object array."""
    product: Integers
    product_bit_length = compute_bit_length(left) + compute_bit_length(right) + len(right).bit_length()
    if product_bit_length < 63 and (right.ndim == 1 or right.size < _MIN_FLINT_ELEMENTS):
        product = (left.astype(np.int64) @ right.astype(np.int64)).astype(object)
    else:
        flint_product = to_flint(left) * to_flint(right.reshape(len(right), -1))
        product = from_flint(flint_product).reshape(len(left), *right.shape[1:])
    return product
