"""Selecting among candidates by their cross-validated scores, with a preference for linear ones."""

from typing import NamedTuple

import numpy as np

from decisionplane.utils.arrays import Floats, Ints, Mask

# Losses this close differ only by rounding, so the earlier, simpler candidate is selected.
_LOSS_TOLERANCE = 1e-7
# A non-linear candidate must improve on the best linear one by this many standard errors, and this many samples.
_MIN_IMPROVEMENT_STANDARD_ERRORS = 0.5
_MIN_IMPROVEMENT_SAMPLES = 1.5
# Its error must also be this many standard errors below chance.
_MIN_CHANCE_STANDARD_ERRORS = 2.0
# A candidate whose loss is within this many standard errors of the selected one may join its ensemble.
_ENSEMBLE_STANDARD_ERRORS = 0.5


class CVScores(NamedTuple):
    """The cross-validated scores of all candidates. Leading axes index separate cross-validations.

    Attributes
    ----------
    losses : ndarray of shape (..., n_candidates)
        The smooth losses from `accumulate_scores`.
    errors : ndarray of shape (..., n_candidates)
        The balanced error rates.
    effective_sample_sizes : ndarray of shape (...)
        The effective number of samples in each cross-validation.
    is_nonlinear : ndarray of shape (n_candidates,)
        A mask of the non-linear candidates.
    chance_error : float
        The balanced error rate of random guessing.
    """

    losses: Floats
    errors: Floats
    effective_sample_sizes: Floats
    is_nonlinear: Mask
    chance_error: float

    def get_entry(self, index: tuple[int, ...]) -> CVScores:
        """Return the scores of the cross-validation at `index` along the leading axes."""
        return self._replace(
            losses=self.losses[index],
            errors=self.errors[index],
            effective_sample_sizes=self.effective_sample_sizes[index],
        )

    def select_best(self, candidate_mask: Mask) -> Ints:
        """Return, for each cross-validation, the first candidate in `candidate_mask` that has the lowest loss."""
        losses = np.where(candidate_mask, self.losses, np.inf)
        best_indices: Ints = (losses <= losses.min(axis=-1, keepdims=True) + _LOSS_TOLERANCE).argmax(axis=-1)
        return best_indices

    @property
    def selected_indices(self) -> Ints:
        """The best linear candidate, unless the best non-linear one is clearly better in both loss and error.

        The loss alone is not enough: a kernel's scores saturate, which lowers it even if the true boundary is linear.
        """
        if self.is_nonlinear.all() or not self.is_nonlinear.any():
            return self.select_best(np.ones_like(self.is_nonlinear))
        linear = self.select_best(~self.is_nonlinear)
        nonlinear = self.select_best(self.is_nonlinear)
        nonlinear_errors = take_candidate_values(self.errors, nonlinear)
        loss_improvement = take_candidate_values(self.losses, linear) - take_candidate_values(self.losses, nonlinear)
        error_improvement = take_candidate_values(self.errors, linear) - nonlinear_errors
        min_improvement = np.maximum(
            _MIN_IMPROVEMENT_STANDARD_ERRORS * self._compute_standard_error(linear),
            _MIN_IMPROVEMENT_SAMPLES / self.effective_sample_sizes,
        )
        is_clearly_better = np.minimum(loss_improvement, error_improvement) > min_improvement
        # Among dozens of kernels, one scores best even on noise.
        max_error = self.chance_error - _MIN_CHANCE_STANDARD_ERRORS * self._compute_standard_error(nonlinear)
        return np.where(is_clearly_better & (nonlinear_errors < max_error), nonlinear, linear)

    def select_within_tolerance(self) -> Ints:
        """Return the selected candidate of a single cross-validation, then those of near-equal loss, best first.

        If the selected candidate is linear, only linear candidates follow it.
        """
        selected = self.selected_indices
        max_loss = self.losses[selected] + _ENSEMBLE_STANDARD_ERRORS * self._compute_standard_error(selected)
        is_eligible = self.losses <= max_loss
        if not self.is_nonlinear[selected]:
            is_eligible &= ~self.is_nonlinear
        is_eligible[selected] = False
        other_indices = np.flatnonzero(is_eligible)
        rounded_losses = (self.losses[other_indices] / _LOSS_TOLERANCE).round()
        return np.append(selected, other_indices[np.argsort(rounded_losses, kind="stable")])

    def _compute_standard_error(self, candidate_indices: Ints) -> Floats:
        """Return the standard error of the error rate of one candidate per cross-validation.

        One further misclassified sample is assumed, so that an error rate of 0 still has a positive standard error.
        """
        errors = np.maximum(take_candidate_values(self.errors, candidate_indices), 0)
        return np.asarray(np.sqrt((errors + 1 / self.effective_sample_sizes) / self.effective_sample_sizes))


def take_candidate_values(values: Floats, candidate_indices: Ints) -> Floats:
    """Return the entries of `values`, of shape (..., n_candidates), at `candidate_indices`, of shape (...)."""
    return np.take_along_axis(values, np.asarray(candidate_indices)[..., None], axis=-1)[..., 0]
