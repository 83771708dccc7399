"""A single PLS or OPLS model, with its scores and loadings.

These functions work on the data directly. Each component costs two passes, which for one label set is far cheaper
than the factorisation that `pls_batched` shares among thousands.
"""

from typing import NamedTuple

import numpy as np

from decisionplane.utils.arrays import EPS, Floats, compute_squared_norms

# Up to this many columns per component, forming X'X costs less than the two passes that each component takes.
_MAX_COLUMNS_PER_COMPONENT = 40
_MIN_ROWS_PER_COLUMN = 8
# The fraction of each column's sum of squares that must be orthogonal to the earlier columns, to use X'X.
_MIN_PIVOT_FRACTION = 1e-5


class PLSComponents(NamedTuple):
    """The latent variables of a PLS model, one per row of each array.

    Attributes
    ----------
    weights : ndarray of shape (n_components, n_features)
        The weights w, of unit norm.
    rotations : ndarray of shape (n_components, n_features)
        The vectors r with t = X r on the undeflated data.
    scores : ndarray of shape (n_components, n_samples)
        The scores t.
    x_loadings : ndarray of shape (n_components, n_features)
        The loadings p = X't / t't.
    y_loadings : ndarray of shape (n_components, n_responses)
        The loadings q = Y't / t't.
    """

    weights: Floats
    rotations: Floats
    scores: Floats
    x_loadings: Floats
    y_loadings: Floats

    @property
    def score_sums_of_squares(self) -> Floats:
        return compute_squared_norms(self.scores, 1)

    @property
    def explained_x(self) -> Floats:
        """The sum of squares of X that each component explains."""
        explained: Floats = self.score_sums_of_squares * compute_squared_norms(self.x_loadings, 1)
        return explained

    @property
    def explained_y(self) -> Floats:
        """The sum of squares of Y that each component explains."""
        explained: Floats = self.score_sums_of_squares * compute_squared_norms(self.y_loadings, 1)
        return explained

    @property
    def vip(self) -> Floats:
        """The variable importance in projection of each feature. Its mean square is 1."""
        component_count, feature_count = self.weights.shape
        fractions = self.explained_y / self.explained_y.sum() if component_count else np.empty(0)
        vip: Floats = np.sqrt(feature_count * (fractions @ self.weights**2))
        return vip


def compute_pls_components(X: Floats, Y: Floats, max_components: int) -> PLSComponents:
    """Return up to `max_components` PLS components of the centred `X` and `Y`; fewer if the deflated X'Y vanishes."""
    row_count, column_count = X.shape
    max_components = min(max_components, row_count - 1, column_count)
    is_tall = row_count > _MIN_ROWS_PER_COLUMN * column_count
    if is_tall and column_count < _MAX_COLUMNS_PER_COMPONENT * max_components:
        factor = _factorise_gram(X)
        if factor is not None:
            # These rows have the same X'X and X'Y, and so the same components except for the scores.
            reduced_responses = np.linalg.solve(factor.T, (Y.T @ X).T)
            components = _extract_components(factor, reduced_responses, max_components)
            return components._replace(scores=components.rotations @ X.T)
    return _extract_components(X, Y, max_components)


def _factorise_gram(X: Floats) -> Floats | None:
    """Return the upper triangular R with R'R = X'X, or None if collinear columns make it inaccurate."""
    gram = X.T @ X
    try:
        factor = np.linalg.cholesky(gram).T
    except np.linalg.LinAlgError:
        return None
    is_accurate = (factor.diagonal() ** 2 > _MIN_PIVOT_FRACTION * gram.diagonal()).all()
    return factor if is_accurate else None


def _extract_components(X: Floats, Y: Floats, max_components: int) -> PLSComponents:
    """Return up to `max_components` components, deflating only Y'X and reorthogonalising each score.

    The rows of W, R, T, P and Q are the vectors w, r, t, p and q of `PLSComponents`.
    """
    row_count, column_count = X.shape
    W, R, P = np.empty((3, max_components, column_count))
    T = np.empty((max_components, row_count))
    Q = np.empty((max_components, Y.shape[1]))
    sums_of_squares = np.empty(max_components)
    column_norms = np.sqrt(compute_squared_norms(X, 0))
    score_tolerance = max(row_count, column_count) * EPS
    covariance = Y.T @ X
    # One tolerance per column, so that a feature in small units is not mistaken for rounding error.
    covariance_tolerances = 8 * EPS * column_norms * np.linalg.norm(Y)
    count = 0
    while count < max_components and (np.abs(covariance) > covariance_tolerances).any():
        w = _compute_pls_weight(covariance)
        r = w - (P[:count] @ w) @ R[:count]
        t = X @ r
        overlaps = (T[:count] @ t) / sums_of_squares[:count]
        r = r - overlaps @ R[:count]
        t = t - overlaps @ T[:count]
        sum_of_squares = t @ t
        if np.sqrt(sum_of_squares) <= score_tolerance * (np.abs(r) @ column_norms):
            break
        p = (t @ X) / sum_of_squares
        q = (t @ Y) / sum_of_squares
        covariance -= sum_of_squares * np.outer(q, p)
        W[count] = w
        R[count] = r
        T[count] = t
        P[count] = p
        Q[count] = q
        sums_of_squares[count] = sum_of_squares
        count += 1
    return PLSComponents(
        weights=W[:count], rotations=R[:count], scores=T[:count], x_loadings=P[:count], y_loadings=Q[:count]
    )


def _compute_pls_weight(covariance: Floats) -> Floats:
    """Return the leading right singular vector of `covariance` (n_responses, n_features), with a fixed sign."""
    left_vector = np.linalg.eigh(covariance @ covariance.T)[1][:, -1] if len(covariance) > 1 else np.ones(1)
    sign = np.sign(left_vector[np.abs(left_vector).argmax()])
    weight: Floats = (left_vector * sign) @ covariance
    weight /= np.linalg.norm(weight)
    return weight


def compute_opls_components(pls: PLSComponents) -> PLSComponents:
    """Return the OPLS form of a PLS model of one response: the predictive component, then the orthogonal ones.

    The later PLS weights are, up to sign, the orthogonal weights, so no refit is needed.
    """
    component_count = len(pls.weights)
    if not component_count:
        return pls
    weights = np.vstack([-pls.weights[1:], pls.weights[:1]])
    rotations = weights.copy()
    x_loadings = np.empty_like(weights)
    # Each OPLS score is a linear combination of the PLS scores, which are orthogonal.
    combinations = np.empty((component_count, component_count))
    sums_of_squares = pls.score_sums_of_squares
    for index, weight in enumerate(weights):
        rotations[index] -= (x_loadings[:index] @ weight) @ rotations[:index]
        combination = pls.x_loadings @ rotations[index]
        combinations[index] = combination
        x_loadings[index] = (combination * sums_of_squares) @ pls.x_loadings / (combination**2 @ sums_of_squares)
    y_loadings = (combinations * sums_of_squares) @ pls.y_loadings / (combinations**2 @ sums_of_squares)[:, None]
    predictive_last = PLSComponents(weights, rotations, combinations @ pls.scores, x_loadings, y_loadings)
    return PLSComponents(*(np.roll(array, 1, axis=0) for array in predictive_last))


def compute_bayes_threshold(class_responses: Floats, other_responses: Floats, prior: float) -> float:
    """Return the response at which normal densities fitted to the two sets, times their priors, are equal.

    `prior` is that of `class_responses`. If the densities do not cross between the two means, return their midpoint.
    """
    other_mean = float(other_responses.mean())
    class_mean = float(class_responses.mean())
    separation = class_mean - other_mean
    if separation > 0 and min(len(class_responses), len(other_responses)) > 1:
        # The variances are on a scale that is 0 at `other_mean` and 1 at `class_mean`.
        class_variance = class_responses.var(ddof=1) / separation**2
        other_variance = other_responses.var(ddof=1) / separation**2
        if min(class_variance, other_variance) > EPS:
            log_ratio = np.log(class_variance / other_variance) - 2 * np.log(prior / (1 - prior))
            if -1 / class_variance < log_ratio < 1 / other_variance:
                constant = other_variance * (1 + class_variance * log_ratio)
                discriminant = other_variance**2 + (class_variance - other_variance) * constant
                return other_mean + separation * float(constant / (other_variance + np.sqrt(discriminant)))
    return (other_mean + class_mean) / 2
