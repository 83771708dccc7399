"""The per-row result of `Model.assess`."""

from dataclasses import dataclass

import numpy as np

from decisionplane.model.predictors.base import STATUSES
from decisionplane.utils.arrays import Floats, Ints, Labels
from decisionplane.utils.csv_format import format_number_cells, format_text_cells


@dataclass(frozen=True, eq=False)
class Assessment:
    """The prediction and acceptance status of each input row, in input order.

    Attributes
    ----------
    predicted : ndarray of shape (n_samples,), dtype=object
        The class with the highest score, or the predicted value of a regression. None if the row cannot be scored.
    score : ndarray of shape (n_samples,)
        The score of the predicted class. NaN if the row cannot be scored.
    distance : ndarray of shape (n_samples,)
        The distance to the nearest decision boundary, after preprocessing. NaN if the row cannot be scored.
    status : ndarray of shape (n_samples,), dtype=str
        "accepted", "too_close", "outside_domain", "not_target" or "bad_input".
    reason : ndarray of shape (n_samples,), dtype=object
        Why the row was not accepted, or how many of its values were imputed. Otherwise an empty string.
    reach : ndarray of shape (n_samples,)
        The distance in the applicability domain, relative to its limit: above 1 is outside. NaN if the model has no
        domain or the row cannot be scored.
    notes : tuple of str
        The adjustments made to all rows, such as interpolation onto the model's axis.
    """

    predicted: Labels
    score: Floats
    distance: Floats
    status: Labels
    reason: Labels
    reach: Floats
    notes: tuple[str, ...] = ()

    @property
    def row_arrays(self) -> tuple[Labels, ...]:
        """The attributes that have one entry per row, in field order."""
        return self.predicted, self.score, self.distance, self.status, self.reason, self.reach

    @property
    def status_codes(self) -> Ints:
        """The index of each row's status in `STATUSES`."""
        return np.asarray(sum(code * (self.status == status) for code, status in enumerate(STATUSES)))

    def to_csv_columns(self) -> dict[str, list[str]]:
        """Return the formatted cells of a predictions file.

        Returns
        -------
        columns : dict of str to list of str
            One CSV cell per row for each of "predicted", "distance", "status" and "reason".
        """
        return {
            "predicted": format_text_cells("" if name is None else name for name in self.predicted.tolist()),
            "distance": format_number_cells(self.distance.tolist()),
            "status": self.status.tolist(),
            "reason": format_text_cells(self.reason.tolist()),
        }
