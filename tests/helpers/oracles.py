"""Reference implementations, written from the definitions and independent of the code under test."""

from fractions import Fraction

import numpy as np
from scipy.optimize import linprog
from scipy.spatial.distance import cdist


def is_same_partition(first_labels, second_labels):
    """Return whether two label sequences group the rows identically, whatever the groups are called."""
    label_pairs = set(zip(first_labels, second_labels, strict=True))
    return len(label_pairs) == len(set(first_labels)) == len(set(second_labels))


def solve_hinge_with_highs(Z, costs, l1_penalties=None):
    """Return the minimum over v of costs . max(1 - Z v, 0) + l1_penalties . |v|, from the primal linear program."""
    row_count, column_count = Z.shape
    if l1_penalties is None:
        l1_penalties = np.zeros(column_count)
    # The tolerances of HiGHS are absolute, so the objective is scaled up.
    objective_scale = 1e3
    objective = objective_scale * np.r_[l1_penalties, l1_penalties, costs]
    solution = linprog(objective, A_ub=-np.c_[Z, -Z, np.eye(row_count)], b_ub=-np.ones(row_count))
    assert solution.success
    return solution.fun / objective_scale


def predict_textbook_pls(X, Y, X_new, component_count):
    """Predict by PLS2 with explicit deflation. Each weight is the leading left singular vector of X'Y."""
    x_mean = X.mean(axis=0)
    y_mean = Y.mean(axis=0)
    residual = X - x_mean
    new_residual = X_new - x_mean
    predicted = np.tile(y_mean, (len(X_new), 1))
    for _ in range(component_count):
        weight = np.linalg.svd(residual.T @ (Y - y_mean), full_matrices=False).U[:, 0]
        scores = residual @ weight
        new_scores = new_residual @ weight
        x_loading = residual.T @ scores / (scores @ scores)
        y_loading = (Y - y_mean).T @ scores / (scores @ scores)
        residual -= np.outer(scores, x_loading)
        new_residual -= np.outer(new_scores, x_loading)
        predicted += np.outer(new_scores, y_loading)
    return predicted


def build_kesler_rows(X, y):
    """Return Kesler's matrix and the sample index of each of its rows.

    The matrix has one row per sample and other class, and one block of columns per class.
    """
    classes = sorted(set(y))
    rows = []
    sample_indices = []
    for sample_index, (sample, true_class) in enumerate(zip(X, y, strict=True)):
        augmented_sample = np.r_[sample, 1]
        for other_class in classes:
            if other_class == true_class:
                continue
            signs = [int(label == true_class) - int(label == other_class) for label in classes]
            rows.append(np.concatenate([sign * augmented_sample for sign in signs]))
            sample_indices.append(sample_index)
    return np.array(rows), np.array(sample_indices)


def compute_kernel_matrix(kernel, A, B, gamma=1.0, degree=3, coef0=0.0):
    """Return the kernel between the rows of `A` and `B`. Distances come from differences, not from inner products."""
    A = np.asarray(A, float)
    B = np.asarray(B, float)
    match kernel:
        case "linear":
            return A @ B.T
        case "poly":
            return (gamma * A @ B.T + coef0) ** degree
        case "rbf":
            return np.exp(-gamma * cdist(A, B, "sqeuclidean"))
        case "laplacian":
            return np.exp(-gamma * cdist(A, B, "cityblock"))
        case "tanimoto":
            intersection = A @ B.T
            union = intersection + cdist(A, B, "sqeuclidean")
        case "minmax":
            intersection = np.minimum(A[:, None], B).sum(axis=2)
            union = np.maximum(A[:, None], B).sum(axis=2)
        case _:
            raise ValueError(f"kernel must be the name of a known kernel; got {kernel!r}.")
    return np.where(union > 0, intersection / np.maximum(union, 1e-300), 1)


def compute_exact_margins(result, X, y):
    """Return each row's margin under the plane of a two-class separability `result`, in rational arithmetic.

    Every float is read as its shortest decimal representation.
    """
    weights = [Fraction(repr(weight)) for weight in result.coef.tolist()]
    intercept = Fraction(repr(float(result.intercept)))
    positive_class = max(y)
    margins = []
    for row, label in zip(X.tolist(), y, strict=True):
        score = intercept + sum(weight * Fraction(repr(value)) for weight, value in zip(weights, row, strict=True))
        margins.append(score if label == positive_class else -score)
    return margins
