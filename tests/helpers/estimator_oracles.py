"""Direct NumPy implementations of quantities that the estimators and their solvers compute."""

import numpy as np
from sklearn.model_selection import LeaveOneOut, cross_val_predict


def compute_hinge_violations(model, X, y):
    """Return each row's margin violation under a fitted two-class `model`, for `y` in {0, 1}."""
    return np.maximum(1 - (2 * y - 1) * model.decision_function(X), 0)


def find_leave_one_out_errors(model, X, y):
    """Return the indices of the rows that `model` misclassifies when each is left out."""
    return np.flatnonzero(cross_val_predict(model, X, y, cv=LeaveOneOut()) != y).tolist()


def compute_pca_distances(X_train, X_new, component_count):
    """Return the score distances and the orthogonal distances of `X_new` under the PCA of `X_train`."""
    mean = X_train.mean(axis=0)
    _, singular_values, axes = np.linalg.svd(X_train - mean, full_matrices=False)
    axes = axes[:component_count]
    variances = singular_values[:component_count] ** 2 / (len(X_train) - 1)
    scores = (X_new - mean) @ axes.T
    residuals = X_new - mean - scores @ axes
    return (scores**2 / variances).sum(axis=1), (residuals**2).sum(axis=1)


def train_by_error_correction(Z, v, correction, epoch_count, thickness=0.0, subsets=False, feedback=0.0):
    """Return the plane `v` after error correction on the rows of `Z`, which are augmented and signed by class."""

    def visit_row(row):
        """Update `v` for `row`, and return whether the row was misclassified."""
        nonlocal v
        w = np.append(v[:-1], 0)
        gradient = row - thickness * w / (np.linalg.norm(w) or 1)
        margin = gradient @ v
        gradient_norm_squared = gradient @ gradient
        plane_norm = np.linalg.norm(v)
        if margin > 0:
            updated_plane = v + feedback * margin / (row @ row) * row
            v = updated_plane * plane_norm / np.linalg.norm(updated_plane)
            return False
        if correction == "absolute":
            increment = np.floor(-margin / gradient_norm_squared) + 1
        elif correction == "fixed" or not plane_norm:
            increment = 1
        else:
            step_size = 1.5 if correction == "fractional" else 2
            min_increment = 1e-6 * plane_norm / np.sqrt(gradient_norm_squared)
            increment = max(-step_size * margin / gradient_norm_squared, min_increment)
        v = v + increment * gradient
        return True

    for _ in range(epoch_count):
        error_rows = [row for row in Z if visit_row(row)]
        for _ in range(100 if subsets else 0):
            error_rows = [row for row in error_rows if visit_row(row)]
    return v
