"""Fitted preprocessing transforms. Each row is transformed independently of the other rows in its batch."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise

import numpy as np

from decisionplane.utils.arrays import EPS, Floats, Ints, Mask, compute_squared_norms, safe_divide

# A filtered value below this fraction of its row's largest absolute value is rounding error.
_FILTER_TOLERANCE = 1e-14
# A row whose range is at most this fraction of its absolute mean is constant but for rounding error.
_CONSTANT_ROW_TOLERANCE = 8 * EPS
_FILTER_BLOCK_COLUMNS = 64
_RANK_BLOCK_CELLS = 1 << 14
_RANK_BLOCK_ROWS = 256


class Transform:
    """Base class of fitted row-wise transforms."""

    def transform(self, X: Floats) -> Floats:
        """Return the transformed rows of `X`, which has shape (n_samples, n_features)."""
        raise NotImplementedError


def apply_transforms(transforms: Iterable[Transform], X: Floats) -> Floats:
    """Return `X` after applying each of the `transforms` in order."""
    for transform in transforms:
        X = transform.transform(X)
    return X


class RowNormaliser(Transform):
    """Base class of transforms that divide each row by its own divisor. A row whose divisor is 0 becomes zeros."""

    def compute_quotient_terms(self, X: Floats) -> tuple[Floats, Floats]:
        """Return the numerators, with the shape of `X`, and the divisors, of shape (n_samples,)."""
        raise NotImplementedError

    def transform(self, X: Floats) -> Floats:
        numerators, divisors = self.compute_quotient_terms(X)
        normalised: Floats = numerators * safe_divide(1.0, divisors)[:, None]
        return normalised

    def find_degenerate_rows(self, X: Floats) -> Mask:
        """Return a mask of the rows of `X` whose divisor is 0."""
        _, divisors = self.compute_quotient_terms(X)
        is_degenerate: Mask = divisors == 0
        return is_degenerate


@dataclass(frozen=True, eq=False)
class ColumnSelection(Transform):
    """Select the columns at `indices`."""

    indices: Ints

    def transform(self, X: Floats) -> Floats:
        return X.take(self.indices, axis=1)


@dataclass(frozen=True, eq=False)
class Imputation(Transform):
    """Replace missing (NaN), left-censored (-inf) and right-censored (inf) values by per-column constants.

    Censored values are unchanged unless both `left_censored_values` and `right_censored_values` are set.
    """

    fill_values: Floats
    left_censored_values: Floats | None = None
    right_censored_values: Floats | None = None

    def transform(self, X: Floats) -> Floats:
        X = np.where(np.isnan(X), self.fill_values, X)
        if self.left_censored_values is None or self.right_censored_values is None:
            return X
        is_censored = np.isinf(X)
        if not is_censored.any():
            return X
        replacements = np.where(X < 0, self.left_censored_values, self.right_censored_values)
        return np.where(is_censored, replacements, X)


@dataclass(frozen=True, eq=False)
class Scaling(Transform):
    """Compute (x - centre) / scale."""

    centre: Floats
    scale: Floats

    def transform(self, X: Floats) -> Floats:
        scaled: Floats = X - self.centre
        scaled /= self.scale
        return scaled


@dataclass(frozen=True, eq=False)
class LogTransform(Transform):
    """Compute asinh(x / knee), which is linear near 0 and the logarithm plus a constant well above `knee`."""

    knee: Floats

    def transform(self, X: Floats) -> Floats:
        scaled: Floats = X / self.knee
        np.arcsinh(scaled, out=scaled)
        return scaled


@dataclass(frozen=True, eq=False)
class RankTransform(Transform):
    """Interpolate each column linearly from its training quantiles `knots` to `levels`, clipping at both ends.

    Both arrays have shape (n_features, n_quantiles).
    """

    knots: Floats
    levels: Floats

    def transform(self, X: Floats) -> Floats:
        # np.interp takes one column at a time, which is slow for thousands of short columns.
        ranks = np.empty_like(X)
        block_width = max(1, _RANK_BLOCK_CELLS // min(len(X), _RANK_BLOCK_ROWS))
        for first_column in range(0, X.shape[1], block_width):
            columns = slice(first_column, first_column + block_width)
            knots = self.knots[columns]
            levels = self.levels[columns]
            slopes = safe_divide(np.diff(levels, append=levels[:, -1:]), np.diff(knots, append=knots[:, -1:]))
            flat_offsets = knots.shape[1] * np.arange(len(knots))
            edges = knots.T.copy()
            for first_row in range(0, len(X), _RANK_BLOCK_ROWS):
                rows = slice(first_row, first_row + _RANK_BLOCK_ROWS)
                values = np.maximum(X[rows, columns], edges[0])
                knot_indices = flat_offsets + (values >= edges[1:, None]).sum(axis=0, dtype=np.uint8)
                values -= knots.take(knot_indices)
                ranks[rows, columns] = levels.take(knot_indices) + slopes.take(knot_indices) * values
        return ranks


@dataclass(frozen=True, eq=False)
class Projection(Transform):
    """Project x - centre onto the rows of `components`, which has shape (n_components, n_features)."""

    centre: Floats
    components: Floats

    def transform(self, X: Floats) -> Floats:
        scores: Floats = (X - self.centre) @ self.components.T
        return scores


@dataclass(frozen=True, eq=False)
class SubspaceProjection(Transform):
    """Compute the coordinates of x - centre on the orthonormal `axes`, followed by its distance from their span.

    This preserves the distance from a row to any point in the span.
    """

    centre: Floats
    axes: Floats

    def transform(self, X: Floats) -> Floats:
        centred = X - self.centre
        coordinates = centred @ self.axes.T
        squared_residuals = np.maximum(compute_squared_norms(centred, 1) - compute_squared_norms(coordinates, 1), 0)
        return np.column_stack([coordinates, np.sqrt(squared_residuals)])


@dataclass(frozen=True, eq=False)
class SavitzkyGolayFilter(Transform):
    """Evaluate a local least-squares polynomial of degree `order`, or its `derivative`, at each column.

    The columns at the two ends use the first and the last full window.
    """

    window: int
    order: int
    derivative: int

    @cached_property
    def weights(self) -> Floats:
        """The filter coefficients, of shape (window, window). Column j gives the output at point j of a window."""
        legendre = np.polynomial.legendre
        positions = np.linspace(-1, 1, self.window)
        coefficients = np.linalg.pinv(legendre.legvander(positions, self.order))
        spacing = 1 / max(self.window // 2, 1)
        derivative_coefficients = legendre.legder(coefficients, self.derivative, scl=spacing)
        return np.asarray(legendre.legval(positions, derivative_coefficients))

    def transform(self, X: Floats) -> Floats:
        half_window = self.window // 2
        weights = self.weights
        # The rows are filtered as one signal. Windows that span two rows affect only the ends, which are overwritten.
        filtered = np.correlate(X.ravel(), weights[:, half_window], "same").reshape(X.shape) if len(X) else X.copy()
        filtered[:, :half_window] = X[:, : self.window] @ weights[:, :half_window]
        filtered[:, X.shape[1] - half_window :] = X[:, -self.window :] @ weights[:, half_window + 1 :]
        return _zero_rounding_errors(filtered, X)


@dataclass(frozen=True, eq=False)
class SegmentedSavitzkyGolayFilter(SavitzkyGolayFilter):
    """A Savitzky-Golay filter for an axis that has gaps, is uneven or is not in order.

    The columns are ranked by `positions`, the variable of the polynomials. `segment_bounds` holds the first rank of
    each segment, followed by n_features. No window spans two segments. A segment shorter than `window` is one window,
    whose polynomial has a lower degree if it has too few points for `order`.
    """

    positions: Floats
    segment_bounds: Ints

    @cached_property
    def _blocks(self) -> list[tuple[Ints, Ints, Floats]]:
        """The filter's banded matrix, as the input columns, the output columns and the coefficients of each block."""
        columns = np.argsort(self.positions)
        blocks = []
        for start, stop in pairwise(self.segment_bounds):
            segment_columns = columns[start:stop]
            window_indices, weights = self._fit_windows(self.positions[segment_columns])
            for first_output in range(0, stop - start, _FILTER_BLOCK_COLUMNS):
                outputs = slice(first_output, first_output + _FILTER_BLOCK_COLUMNS)
                indices = window_indices[outputs]
                inputs = slice(indices.min(), indices.max() + 1)
                matrix = np.zeros((len(indices), inputs.stop - inputs.start))
                np.put_along_axis(matrix, indices - inputs.start, weights[outputs], axis=1)
                blocks.append((segment_columns[inputs], segment_columns[outputs], matrix))
        return blocks

    def _fit_windows(self, points: Floats) -> tuple[Ints, Floats]:
        """Return the indices in the window of each of one segment's ascending `points`, and their coefficients."""
        legendre = np.polynomial.legendre
        window = min(self.window, len(points))
        order = min(self.order, window - 1)
        starts = (np.arange(len(points)) - window // 2).clip(0, len(points) - window)
        indices = starts[:, None] + np.arange(window)
        nodes = points[indices]
        centres = (nodes[:, 0] + nodes[:, -1]) / 2
        scales = safe_divide(2.0, np.ptp(nodes, axis=1), 1.0)
        coefficients = np.linalg.pinv(legendre.legvander((nodes - centres[:, None]) * scales[:, None], order))
        basis_derivatives = legendre.legder(np.eye(order + 1), self.derivative)
        basis_values = legendre.legval((points - centres) * scales, basis_derivatives) * scales**self.derivative
        return indices, np.einsum("kp,pkw->pw", basis_values, coefficients)

    def transform(self, X: Floats) -> Floats:
        filtered = np.empty(X.shape)
        for input_columns, output_columns, matrix in self._blocks:
            filtered[:, output_columns] = X.take(input_columns, axis=1) @ matrix.T
        return _zero_rounding_errors(filtered, X)

    def apply_transpose(self, weights: Floats) -> Floats:
        """Convert `weights` on the filter's outputs, of shape (n_rows, n_features), to weights on its inputs."""
        input_weights = np.zeros(weights.shape)
        for input_columns, output_columns, matrix in self._blocks:
            input_weights[:, input_columns] += weights[:, output_columns] @ matrix
        return input_weights


@dataclass(frozen=True, eq=False)
class StandardNormalVariate(RowNormaliser):
    """Centre each row, and divide it by its standard deviation, computed with divisor n_features - 1."""

    def compute_quotient_terms(self, X: Floats) -> tuple[Floats, Floats]:
        centred = _centre_rows(X)
        variances = compute_squared_norms(centred, 1) / max(X.shape[1] - 1, 1)
        return centred, np.sqrt(variances)


@dataclass(frozen=True, eq=False)
class ScatterCorrection(RowNormaliser):
    """Remove the offset and slope of each row's least-squares fit to the `reference` spectrum."""

    reference: Floats

    def compute_quotient_terms(self, X: Floats) -> tuple[Floats, Floats]:
        centred = _centre_rows(X)
        centred_reference = _centre_rows(self.reference[None])[0]
        slopes = safe_divide(centred @ centred_reference, centred_reference @ centred_reference)
        return centred, slopes

    def transform(self, X: Floats) -> Floats:
        corrected: Floats = super().transform(X) + self.reference.mean()
        return corrected


@dataclass(frozen=True, eq=False)
class TotalSum(RowNormaliser):
    """Divide each row by the sum of its absolute values, which for non-negative intensities is its sum."""

    def compute_quotient_terms(self, X: Floats) -> tuple[Floats, Floats]:
        return X, np.abs(X).sum(axis=1)


@dataclass(frozen=True, eq=False)
class ProbabilisticQuotient(RowNormaliser):
    """Divide each row by the median of |x / reference|, over the columns where neither is 0."""

    reference: Floats

    def compute_quotient_terms(self, X: Floats) -> tuple[Floats, Floats]:
        quotients = np.abs(safe_divide(X, self.reference))
        quotients.sort(axis=1)
        # Zeros sort first, so the median is the middle of the entries that follow them.
        zero_counts = (quotients == 0).sum(axis=1)
        last_index = X.shape[1] - 1
        lower_indices = (zero_counts + last_index) // 2
        upper_indices = np.minimum((zero_counts + last_index + 1) // 2, last_index)
        rows = np.arange(len(X))
        return X, (quotients[rows, lower_indices] + quotients[rows, upper_indices]) / 2


def _zero_rounding_errors(filtered: Floats, X: Floats) -> Floats:
    """Return `filtered`, with the entries that are negligible beside their row of `X` set to 0 in place."""
    # The derivative of a constant region is rounding error, which autoscaling would amplify.
    row_max_abs = np.maximum(X.max(axis=1), -X.min(axis=1))
    filtered[np.abs(filtered) < _FILTER_TOLERANCE * row_max_abs[:, None]] = 0
    return filtered


def _centre_rows(X: Floats) -> Floats:
    """Return `X` minus its row means, with constant rows set to exactly 0."""
    means = X.mean(axis=1, keepdims=True)
    centred: Floats = X - means
    # The residual of a constant row is rounding error, which normalisation would amplify.
    centred[np.ptp(X, axis=1) <= _CONSTANT_ROW_TOLERANCE * np.abs(means[:, 0])] = 0
    return centred
