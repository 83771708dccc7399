"""The applicability domain, which measures the distance of a row from the training rows."""

import re
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from decisionplane.model.transforms import Imputation, LogTransform, Scaling, Transform, apply_transforms
from decisionplane.utils.arrays import Floats, Ints, compute_squared_norms, make_row_blocks, safe_divide

# An outlier's reason quotes its relative magnitude only between these bounds.
_MIN_QUOTED_MAGNITUDE = 1e-12
_MAX_QUOTED_MAGNITUDE = 1e12
_COLUMN_REFERENCE_PATTERN = re.compile(r"\bcolumn (?P<number>\d+)")


class DomainPosition(NamedTuple):
    """The position of each row in a `Domain`. Every field has shape (n_samples,).

    Attributes
    ----------
    t2, q
        T2 and Q as multiples of their typical values, divided by any limit factor of the row's predicted class.
    relative_magnitude
        The mean absolute value of the row, as a multiple of its typical value.
    relative_domain_distance
        (t2 + q) / `Domain.limit`, or the distance by which the magnitude or a single value is out of bounds if that is
        larger. A row is outside the domain if this exceeds 1.
    """

    t2: Floats
    q: Floats
    relative_magnitude: Floats
    relative_domain_distance: Floats


@dataclass(frozen=True, eq=False)
class DomainDistances(Transform):
    """Map each row to two columns: T2 on the orthonormal `axes`, and the penalised squared residual Q.

    Q is multiplied by 1 plus a penalty for the scaled values outside [`lower_bounds`, `upper_bounds`]. The largest
    excess adds its square, so that many columns do not dilute it. Every other one adds `penalty` / n_features.
    """

    log: LogTransform
    scale: Scaling
    axes: Floats
    score_scale: Scaling
    lower_bounds: Floats
    upper_bounds: Floats
    penalty: float

    def transform(self, X: Floats) -> Floats:
        scaled = self.scale.transform(self.log.transform(X))
        scores = scaled @ self.axes.T
        t2 = compute_squared_norms(self.score_scale.transform(scores), 1)
        q = np.maximum(compute_squared_norms(scaled, 1) - compute_squared_norms(scores, 1), 0)
        excess = np.maximum(self.lower_bounds - scaled, scaled - self.upper_bounds)
        other_violation_counts = np.maximum((excess > 0).sum(axis=1) - 1, 0)
        q *= 1 + excess.max(axis=1, initial=0) ** 2 + self.penalty * other_violation_counts / X.shape[1]
        return np.column_stack([t2, q])


@dataclass(frozen=True, eq=False)
class DomainView(Transform):
    """The leading `transforms` of a recipe, up to the last one that removes some variation from a row."""

    transforms: tuple[Transform, ...]

    def transform(self, X: Floats) -> Floats:
        return apply_transforms(self.transforms, X)


@dataclass(frozen=True, eq=False)
class ColumnLimits:
    """The interval `centre` +/- 1 / `inverse_radii` of each column. An inverse radius of 0 sets no limit."""

    centre: Floats
    inverse_radii: Floats

    def compute_ratios(self, X: Floats) -> Floats:
        """Return each value's distance from its column's centre, as a multiple of the radius."""
        ratios: Floats = X - self.centre
        ratios *= self.inverse_radii
        np.abs(ratios, out=ratios)
        return ratios


@dataclass(frozen=True, eq=False)
class Domain:
    """An applicability domain, bounded by the line t2 + q = `limit`, and by limits on the magnitude and each column.

    Attributes
    ----------
    typical_values : ndarray of shape (3,)
        The typical T2, Q and magnitude.
    min_magnitude, max_magnitude : float
        The limits on the magnitude, as multiples of the typical one.
    class_limit_factors : ndarray of shape (n_classes,) or None
        The factor by which `limit` is widened for the rows predicted as each class.
    views : tuple of DomainView
        `distances` and `column_limits` apply to their concatenated outputs, or to the imputed row if there are none.
    magnitude_columns : ndarray or None
        The indices of the input columns from which the magnitude is computed. None selects all.
    """

    impute: Imputation
    distances: DomainDistances
    typical_values: Floats
    limit: float
    min_magnitude: float
    max_magnitude: float
    class_limit_factors: Floats | None = None
    views: tuple[DomainView, ...] = ()
    magnitude_columns: Ints | None = None
    column_limits: ColumnLimits | None = None

    def compute_position(self, X: Floats, predicted_labels: Ints | None = None) -> DomainPosition:
        """Return the position of each row of `X`. `class_limit_factors` apply only if `predicted_labels` is passed."""
        t2, q, relative_magnitude, column_distance = self._compute_statistics(X, predicted_labels)
        with np.errstate(all="ignore"):
            joint_distance = (t2 + q) / self.limit
            bound_distance = np.maximum(self._compute_magnitude_distance(relative_magnitude), column_distance)
        distance = np.where(bound_distance > 1, np.maximum(joint_distance, bound_distance), joint_distance)
        return DomainPosition(t2, q, relative_magnitude, distance)

    def explain_outliers(self, X: Floats) -> list[str]:
        """Return the most likely cause for each row of `X`, all of which are assumed to be outside the domain."""
        t2, q, relative_magnitude, _ = self._compute_statistics(X, None)
        has_invalid_magnitude = self._compute_magnitude_distance(relative_magnitude) > 1
        reasons = []
        for row, extreme_columns in enumerate(self._find_extreme_columns(X)):
            if has_invalid_magnitude[row]:
                reasons.append(_format_magnitude_reason(relative_magnitude[row]))
            elif len(extreme_columns) == 1:
                reasons.append(f"its value in {format_column_reference(extreme_columns[0])} is far out of range")
            elif q[row] > t2[row]:
                reasons.append("it has a pattern that no training sample has")
            else:
                reasons.append("it is an extreme of the usual variation")
        return reasons

    def _compute_statistics(self, X: Floats, predicted_labels: Ints | None) -> Floats:
        """Return the relative T2, Q and magnitude and the largest squared column ratio, of shape (4, n_samples)."""
        statistics = np.zeros((len(X), 4))
        with np.errstate(all="ignore"):
            for rows in make_row_blocks(len(X)):
                block = self.impute.transform(X[rows])
                features = apply_views(self.views, block)
                statistics[rows, :2] = self.distances.transform(features)
                statistics[rows, 2] = compute_row_magnitudes(block, self.magnitude_columns)
                if self.column_limits is not None:
                    statistics[rows, 3] = self.column_limits.compute_ratios(features).max(axis=1) ** 2
            if self.class_limit_factors is not None and predicted_labels is not None:
                statistics[:, :2] /= self.class_limit_factors[predicted_labels, None]
            statistics[:, :3] /= self.typical_values
        return np.where(np.isnan(statistics), np.inf, statistics).T

    def _find_extreme_columns(self, X: Floats) -> list[Ints]:
        """Return the indices of each row's input columns beyond `column_limits`, or none if there are `views`."""
        if self.column_limits is None or self.views:
            return [np.zeros(0, np.intp)] * len(X)
        with np.errstate(all="ignore"):
            ratios = self.column_limits.compute_ratios(self.impute.transform(X))
        return [np.flatnonzero(row_ratios > 1) for row_ratios in ratios]

    def _compute_magnitude_distance(self, relative_magnitude: Floats) -> Floats:
        """Return max(magnitude / `max_magnitude`, `min_magnitude` / magnitude), which exceeds 1 out of bounds."""
        with np.errstate(over="ignore"):
            lower_ratio = safe_divide(self.min_magnitude, relative_magnitude, np.inf if self.min_magnitude else 0.0)
        return np.asarray(np.maximum(relative_magnitude / self.max_magnitude, lower_ratio))


def apply_views(views: tuple[DomainView, ...], X: Floats) -> Floats:
    """Return the outputs of `views` concatenated along the columns, or `X` itself if there are no views."""
    return np.hstack([view.transform(X) for view in views]) if views else X


def compute_row_magnitudes(X: Floats, columns: Ints | None) -> Floats:
    """Return the mean absolute value of each row of `X`, over the indices `columns` unless that is None."""
    selected = X if columns is None else X.take(columns, axis=1)
    return np.asarray(np.abs(selected).mean(axis=1))


def format_column_reference(column_index: int) -> str:
    """Return the text by which a reason refers to an input column, which `insert_column_name` can replace."""
    return f"column {column_index + 1}"


def insert_column_name(reason: str, column_names: tuple[str, ...] | None) -> str:
    """Return `reason` with any column reference replaced by its name, or by generic text if `column_names` is None."""
    if column_names is None:
        return _COLUMN_REFERENCE_PATTERN.sub("one preprocessed column", reason)
    return _COLUMN_REFERENCE_PATTERN.sub(lambda match: column_names[int(match["number"]) - 1], reason)


def _format_magnitude_reason(relative_magnitude: float) -> str:
    """Return the user-facing reason for a row whose magnitude is out of bounds."""
    if not relative_magnitude:
        return "all its values are zero"
    is_too_large = relative_magnitude > 1
    if not _MIN_QUOTED_MAGNITUDE < relative_magnitude < _MAX_QUOTED_MAGNITUDE:
        return f"its values are far too {'large' if is_too_large else 'small'}, so check the units"
    rounded_factor = float(f"{max(relative_magnitude, 1 / relative_magnitude):.1g}")
    amount = f"{rounded_factor:,.0f} times" if is_too_large else f"1/{rounded_factor:,.0f} of"
    return f"its values are about {amount} the usual size, so check the units"
