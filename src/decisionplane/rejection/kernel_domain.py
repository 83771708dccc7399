"""The applicability domain of a saved kernel estimator, whose output far from its training rows is arbitrary."""

from dataclasses import replace

import numpy as np

from decisionplane.data.dataset import Dataset
from decisionplane.model.domain import Domain
from decisionplane.model.predictors.base import Predictor, PredictorPipeline, prepend_transforms
from decisionplane.model.predictors.reject_option import RejectOptionPredictor
from decisionplane.model.transforms import Scaling
from decisionplane.rejection.domain_fitter import DomainFitter
from decisionplane.resampling.design import SampleDesign
from decisionplane.resampling.replicates.grouping import resolve_groups
from decisionplane.utils.arrays import Floats, encode_values

_MIN_SAMPLE_ROWS = 200
_MAX_SAMPLE_ROWS = 1000
_MAX_SAMPLE_CELLS = 500_000
# The user has not asked for a rejection rate, so this is a tenth of the default.
_OUTSIDE_FRACTION = 0.002


def sample_domain_rows(X: Floats) -> Floats:
    """Return a copy of a random sample of the rows of `X`, in their order, for `add_kernel_domain`."""
    sample_size = int(np.clip(_MAX_SAMPLE_CELLS // X.shape[1], _MIN_SAMPLE_ROWS, _MAX_SAMPLE_ROWS))
    if len(X) <= sample_size:
        return X.copy()
    return X[np.sort(np.random.default_rng(0).choice(len(X), sample_size, replace=False))]


def add_kernel_domain(predictor: Predictor, training_rows: Floats) -> Predictor:
    """Return `predictor` with the domain of `training_rows`, which are rows after its transforms.

    The domain precedes any final scalings of the columns, so that it can recognise a change of units.
    """
    pipeline = prepend_transforms((), predictor)
    labels = encode_values(pipeline.predictor.predict_labels(training_rows))
    transforms = list(pipeline.transforms)
    scalings: list[Scaling] = []
    while transforms and isinstance(scaling := transforms[-1], Scaling):
        training_rows = training_rows * scaling.scale + scaling.centre
        scalings.insert(0, scaling)
        transforms.pop()
    guarded_predictor = PredictorPipeline(tuple(scalings), pipeline.predictor)
    grouping = resolve_groups(Dataset(training_rows), labels, groups=None)
    fitter = DomainFitter.from_training_set(training_rows, SampleDesign(labels, grouping.codes), guarded_predictor)
    domain = fitter.fit_rows(np.ones(len(training_rows), bool), _OUTSIDE_FRACTION)
    if isinstance(domain, Domain):
        # `labels` omit any class that is never predicted. After a transform such as PCA, a typical row is near 0.
        min_magnitude = 0.0 if transforms else domain.min_magnitude
        domain = replace(domain, class_limit_factors=None, min_magnitude=min_magnitude)
    guarded = RejectOptionPredictor(guarded_predictor, width=0.0, domain=domain)
    return PredictorPipeline(tuple(transforms), guarded) if transforms else guarded
