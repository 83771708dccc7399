"""The compiled error-correction loop that trains every learning machine.

The functions share these arguments:

Z : (n_rows, width) the training rows, each with a constant in its last column. `x` is one of them.
V : (n_units, width) one plane per row, with the coefficient of the constant last.
unit_classes : the class of each plane; the highest score gives the prediction. If it is empty, there are two classes
    and the planes vote by sign. A single plane is a committee of one.
thickness : the half-thickness, which is the distance from the boundary that a row needs to count as correct.
settings : the index of the correction in `CORRECTION_RULES`, the step size, the half-thickness and the feedback.
norms : (n_units, n_units) the norm of each plane's weights on the diagonal, and of their differences elsewhere.
true_unit, other_unit : the best plane of a row's class, and the plane of another class with the smallest margin
    against it. For a single plane or a committee, `other_unit` is -1.
scores, direction : work arrays with one entry per plane and per column.
"""

import numpy as np

from decisionplane.numerics.jit import compile_without_refcounts, compute_dot_product
from decisionplane.utils.arrays import Floats, Ints

CORRECTION_RULES = ("fixed", "absolute", "fractional", "reflection")
_FIXED, _ABSOLUTE, _FRACTIONAL = range(3)
_MAX_SUBSET_CYCLES = 100
# The smallest fractional or reflecting correction, relative to the norm of the plane.
_MIN_RELATIVE_CORRECTION = 1e-6
# The pocket is updated after each of the first epochs, and at an interval afterwards.
_INITIAL_POCKET_EPOCHS = 16
_POCKET_EPOCH_INTERVAL = 4


@compile_without_refcounts
def _compute_squared_norm(V: Floats) -> float:
    """Return the squared Frobenius norm of `V`."""
    total = 0.0
    for unit in range(len(V)):
        total += compute_dot_product(V[unit], V[unit])
    return total


@compile_without_refcounts
def _update_norms(V: Floats, unit: int, norms: Floats) -> None:
    """Recompute the row and the column of `norms` that belong to plane `unit`."""
    for other_unit in range(len(V)):
        total = 0.0
        other_factor = 0.0 if other_unit == unit else 1.0
        for k in range(V.shape[1] - 1):
            total += (V[unit, k] - other_factor * V[other_unit, k]) ** 2
        norms[unit, other_unit] = norms[other_unit, unit] = np.sqrt(total)


@compile_without_refcounts
def _compute_margin(
    Z: Floats, i: int, label: int, V: Floats, unit_classes: Ints, thickness: float, norms: Floats, scores: Floats
) -> tuple[float, int, int]:
    """Return the margin of row `i`, which is positive if the row is correct, then `true_unit` and `other_unit`.

    A committee's margin is the number of correct votes minus half the number of members. Its `scores` are left signed
    so that those of the correct members are positive.
    """
    if len(V) == 1:
        return (2 * label - 1) * compute_dot_product(Z[i], V[0]) - thickness * norms[0, 0], 0, -1
    for unit in range(len(V)):
        scores[unit] = compute_dot_product(Z[i], V[unit])
    if not len(unit_classes):
        correct_vote_count = 0
        for unit in range(len(V)):
            scores[unit] *= 2 * label - 1
            correct_vote_count += scores[unit] > 0
        return correct_vote_count - len(V) / 2, 0, -1
    true_unit = -1
    other_unit = -1
    margin = np.inf
    for unit in range(len(V)):
        if unit_classes[unit] == label and (true_unit < 0 or scores[unit] > scores[true_unit]):
            true_unit = unit
    for unit in range(len(V)):
        unit_margin = scores[true_unit] - scores[unit] - thickness * norms[true_unit, unit]
        if unit_classes[unit] != label and not unit_margin >= margin:
            other_unit = unit
            margin = unit_margin
    return margin, true_unit, other_unit


@compile_without_refcounts
def _apply_correction(
    x: Floats,
    sign: int,
    V: Floats,
    true_unit: int,
    other_unit: int,
    margin: float,
    settings: Floats,
    norms: Floats,
    direction: Floats,
) -> None:
    """Move `true_unit` along the gradient of the margin, `sign * direction`, and any `other_unit` against it."""
    correction = int(settings[0])
    step_size = settings[1]
    thickness = settings[2]
    bias_index = len(x) - 1
    # Without a second plane, a factor of 0 removes it from the differences below.
    paired_unit, paired_factor = (true_unit, 0.0) if other_unit < 0 else (other_unit, 1.0)
    if thickness and norms[true_unit, paired_unit]:
        thickness_factor = sign * thickness / norms[true_unit, paired_unit]
        for k in range(len(x)):
            direction[k] = x[k] - thickness_factor * (V[true_unit, k] - paired_factor * V[paired_unit, k])
        direction[bias_index] = x[bias_index]
    else:
        direction = x
    gradient_norm_squared = 0.0
    plane_norm_squared = 0.0
    for k in range(len(x) if correction != _FIXED else 0):
        gradient_norm_squared += direction[k] * direction[k]
        plane_norm_squared += (V[true_unit, k] - paired_factor * V[paired_unit, k]) ** 2
    gradient_norm_squared *= 1 + paired_factor
    if correction == _FIXED:
        increment = step_size
    elif correction == _ABSOLUTE:
        increment = np.floor(-margin / gradient_norm_squared) + 1
    elif plane_norm_squared:
        # Without the lower bound, these two corrections would stall at a row that lies on the plane.
        increment = max(
            -(step_size if correction == _FRACTIONAL else 2.0) * margin / gradient_norm_squared,
            _MIN_RELATIVE_CORRECTION * np.sqrt(plane_norm_squared / gradient_norm_squared),
        )
    else:
        increment = 1.0
    for k in range(len(x)):
        V[true_unit, k] += sign * increment * direction[k]
    if other_unit >= 0:
        for k in range(len(x)):
            V[other_unit, k] -= increment * direction[k]
    if thickness:
        _update_norms(V, true_unit, norms)
        _update_norms(V, paired_unit, norms)


@compile_without_refcounts
def _apply_feedback(
    x: Floats, sign: int, V: Floats, true_unit: int, other_unit: int, increment: float, norms: Floats
) -> None:
    """Increase the margin of the correct row `x` by a step of `increment`, then rescale `V` to its previous norm."""
    previous_norm_squared = _compute_squared_norm(V)
    for k in range(len(x)):
        V[true_unit, k] += increment * sign * x[k]
        if other_unit >= 0:
            V[other_unit, k] -= increment * x[k]
    scale = np.sqrt(previous_norm_squared / _compute_squared_norm(V))
    for unit in range(len(V)):
        for k in range(len(x)):
            V[unit, k] *= scale
    for unit in range(len(V)):
        _update_norms(V, unit, norms)


@compile_without_refcounts
def _correct_row(
    x: Floats,
    label: int,
    V: Floats,
    true_unit: int,
    other_unit: int,
    margin: float,
    settings: Floats,
    norms: Floats,
    scores: Floats,
    direction: Floats,
) -> None:
    """Update `V` for the misclassified row `x`, given the results and `scores` of `_compute_margin`."""
    if other_unit >= 0 or len(V) == 1:
        sign = 1 if other_unit >= 0 else 2 * label - 1
        _apply_correction(x, sign, V, true_unit, other_unit, margin, settings, norms, direction)
        return
    # A committee corrects as many incorrect members as a majority needs, starting with the nearest to the row.
    for _ in range(int(0.5 - margin)):
        nearest_unit = 0
        min_distance = np.inf
        for unit in range(len(V)):
            distance = -scores[unit] / (np.sqrt(compute_dot_product(V[unit], V[unit])) + 1e-300)
            if not scores[unit] > 0 and distance < min_distance:
                nearest_unit = unit
                min_distance = distance
        _apply_correction(x, 2 * label - 1, V, nearest_unit, -1, scores[nearest_unit], settings, norms, direction)
        scores[nearest_unit] = 1.0


@compile_without_refcounts
def _update_pocket(
    Z: Floats,
    labels: Ints,
    sample_weights: Floats,
    V: Floats,
    unit_classes: Ints,
    thickness: float,
    norms: Floats,
    scores: Floats,
    pocket: Floats,
    pocket_error: float,
) -> float:
    """Copy `V` to `pocket` if its weighted error is below `pocket_error` (the ratchet). Return the lower error."""
    weighted_error = 0.0
    for i in range(len(Z)):
        if not _compute_margin(Z, i, labels[i], V, unit_classes, thickness, norms, scores)[0] > 0:
            weighted_error += sample_weights[i]
            if weighted_error >= pocket_error:
                return pocket_error
    for unit in range(len(V)):
        for k in range(V.shape[1]):
            pocket[unit, k] = V[unit, k]
    return weighted_error


def allocate_workspace(V: Floats, row_count: int) -> tuple[Floats, Floats, Floats, Ints, Ints]:
    """Return the work arrays of `run_error_correction`, which cannot allocate memory itself."""
    unit_count, width = V.shape
    norms = np.zeros((unit_count, unit_count))
    scores = np.empty(unit_count)
    direction = np.empty(width)
    row_order = np.arange(row_count, dtype=np.int64)
    error_rows = np.empty(row_count, np.int64)
    return norms, scores, direction, row_order, error_rows


@compile_without_refcounts
def run_error_correction(
    Z: Floats,
    labels: Ints,
    sample_weights: Floats,
    V: Floats,
    unit_classes: Ints,
    settings: Floats,
    max_epochs: int,
    use_error_subsets: bool,
    use_pocket: bool,
    seed: int,
    pocket: Floats,
    workspace: tuple[Floats, Floats, Floats, Ints, Ints],
) -> tuple[int, int, float]:
    """Train `V` in place and fill `pocket`. Return the epoch count, the correction count and the pocket's error.

    A negative `seed` keeps the rows in order; any other shuffles them in each epoch. With `use_error_subsets`, each
    pass is followed by cycles over the rows that were misclassified in the previous one.

    With `use_pocket`, the pocket is updated at the start, at each longest run of correct rows so far, and after each
    epoch (each fourth, from the 16th). Without it, the pocket receives only the final planes.
    """
    row_count = len(Z)
    thickness = settings[2]
    feedback = settings[3]
    norms, scores, direction, row_order, error_rows = workspace
    for unit in range(len(V)):
        _update_norms(V, unit, norms)
    np.random.seed(max(seed, 0))  # noqa: NPY002 - Numba's generator, which is private to the thread.
    pocket_error = np.inf
    correction_count = 0
    run_length = 0
    max_run_length = 0
    checked_correction_count = -1
    epoch = 0
    while True:
        if use_pocket and (epoch < _INITIAL_POCKET_EPOCHS or epoch % _POCKET_EPOCH_INTERVAL == 0):
            pocket_error = _update_pocket(
                Z, labels, sample_weights, V, unit_classes, thickness, norms, scores, pocket, pocket_error
            )
        if epoch == max_epochs or pocket_error == 0:
            break
        epoch += 1
        for index in range(row_count - 1 if seed >= 0 else 0):
            swap_index = np.random.randint(index, row_count)  # noqa: NPY002
            row_order[index], row_order[swap_index] = row_order[swap_index], row_order[index]
        active_rows = row_order
        active_count = row_count
        previous_correction_count = correction_count
        for _ in range(1 + _MAX_SUBSET_CYCLES * use_error_subsets):
            error_count = 0
            for index in range(active_count):
                i = active_rows[index]
                margin, true_unit, other_unit = _compute_margin(
                    Z, i, labels[i], V, unit_classes, thickness, norms, scores
                )
                if not margin > 0:
                    _correct_row(Z[i], labels[i], V, true_unit, other_unit, margin, settings, norms, scores, direction)
                    error_rows[error_count] = i
                    error_count += 1
                    correction_count += 1
                    run_length = 0
                    continue
                if feedback:
                    sign = 1 if other_unit >= 0 else 2 * labels[i] - 1
                    increment = feedback * margin / compute_dot_product(Z[i], Z[i])
                    _apply_feedback(Z[i], sign, V, true_unit, other_unit, increment, norms)
                run_length += 1
                if run_length > max_run_length:
                    max_run_length = run_length
                    if use_pocket and checked_correction_count < correction_count:
                        pocket_error = _update_pocket(
                            Z, labels, sample_weights, V, unit_classes, thickness, norms, scores, pocket, pocket_error
                        )
                        checked_correction_count = correction_count
            active_rows = error_rows
            active_count = error_count
        if correction_count == previous_correction_count and not feedback:
            break
    pocket_error = _update_pocket(
        Z, labels, sample_weights, V, unit_classes, thickness, norms, scores, pocket, pocket_error
    )
    return epoch, correction_count, pocket_error
