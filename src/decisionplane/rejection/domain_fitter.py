"""The choice of the applicability domain that suits a training set and its predictor."""

from dataclasses import dataclass

import numpy as np

from decisionplane.model.domain import Domain, DomainView
from decisionplane.model.fingerprint_domain import FingerprintDomain
from decisionplane.model.predictors.base import Predictor
from decisionplane.parallel.shared_argument import SharedArgument
from decisionplane.rejection.domain import fit_domain
from decisionplane.rejection.fingerprint_domain import fit_fingerprint_domain, is_fingerprint_matrix
from decisionplane.rejection.gross_outliers import find_gross_outliers
from decisionplane.rejection.views import find_used_columns, find_views
from decisionplane.resampling.design import SampleDesign
from decisionplane.utils.arrays import Floats, Mask


@dataclass(frozen=True, eq=False)
class DomainFitter(SharedArgument):
    """Fits domains of one kind to subsets of the rows of `X`, always without the gross outliers."""

    X: Floats
    design: SampleDesign
    is_fingerprint: bool
    views: tuple[DomainView, ...]
    is_gross_outlier: Mask

    @classmethod
    def from_training_set(cls, X: Floats, design: SampleDesign, predictor: Predictor) -> DomainFitter:
        """Return the fitter for `predictor`, which was fitted to the rows `X`."""
        if is_fingerprint_matrix(X) and X.any():
            return cls(X, design, is_fingerprint=True, views=(), is_gross_outlier=np.zeros(len(X), bool))
        views = find_views(predictor)
        used_columns = find_used_columns(views)
        is_gross_outlier = find_gross_outliers(X if used_columns is None else X[:, used_columns], design)
        return cls(X, design, is_fingerprint=False, views=views, is_gross_outlier=is_gross_outlier)

    def fit_rows(self, train_mask: Mask, outside_fraction: float = 0.02) -> Domain | FingerprintDomain:
        """Return the domain of the rows in `train_mask`, outside which about `outside_fraction` of new rows lie."""
        train_mask = train_mask & ~self.is_gross_outlier
        X, groups = self.X[train_mask], self.design.groups[train_mask]
        if self.is_fingerprint:
            return fit_fingerprint_domain(X, groups, outside_fraction)
        labels_and_class_count = self.design.labels[train_mask], self.design.n_classes
        return fit_domain(X, groups, outside_fraction, labels_and_class_count, self.views)
