"""The views of a predictor: the row-wise preprocessing after which its applicability domain compares rows.

A change to a row that leaves every view unchanged leaves the prediction unchanged, so the domain can accept it.
"""

from itertools import takewhile

import numpy as np

from decisionplane.model.codec import encode_component
from decisionplane.model.domain import DomainView
from decisionplane.model.predictors.base import Predictor, PredictorPipeline
from decisionplane.model.predictors.combinations import CompositePredictor
from decisionplane.model.transforms import (
    ColumnSelection,
    Imputation,
    LogTransform,
    RowNormaliser,
    SavitzkyGolayFilter,
    ScatterCorrection,
    StandardNormalVariate,
    Transform,
)
from decisionplane.utils.arrays import Ints

# A projection or a rank transform also removes variation, but that variation is what the domain has to detect.
_VIEW_TRANSFORM_TYPES = (ColumnSelection, RowNormaliser, SavitzkyGolayFilter, LogTransform)


def find_views(predictor: Predictor) -> tuple[DomainView, ...]:
    """Return the views that together determine the scores of `predictor`, or none if it needs the whole raw row."""
    transforms_by_key = {}
    for transforms in map(_select_view_transforms, _list_member_transforms(predictor)):
        transforms_by_key[tuple(str(encode_component(transform)) for transform in transforms)] = transforms
    # A view that extends another is a function of that one, and adds nothing.
    return tuple(
        DomainView(transforms)
        for key, transforms in transforms_by_key.items()
        if key and not any(key[:length] in transforms_by_key for length in range(len(key)))
    )


def find_used_columns(views: tuple[DomainView, ...]) -> Ints | None:
    """Return the indices of the input columns that `views` read, or None unless each starts with a selection."""
    first_transforms = [view.transforms[0] for view in views]
    selections = [transform.indices for transform in first_transforms if isinstance(transform, ColumnSelection)]
    if not views or len(selections) < len(views):
        return None
    return np.unique(np.concatenate(selections))


def is_scale_invariant(views: tuple[DomainView, ...]) -> bool:
    """Return whether there are `views`, and each of them normalises the rows."""
    has_normaliser = [any(isinstance(transform, RowNormaliser) for transform in view.transforms) for view in views]
    return bool(views) and all(has_normaliser)


def _list_member_transforms(predictor: Predictor) -> list[tuple[Transform, ...]]:
    """Return the sequence of transforms that precedes each member of `predictor`."""
    if isinstance(predictor, PredictorPipeline):
        return [(*predictor.transforms, *transforms) for transforms in _list_member_transforms(predictor.predictor)]
    if isinstance(predictor, CompositePredictor):
        return [transforms for member in predictor.members for transforms in _list_member_transforms(member)]
    return [()]


def _select_view_transforms(transforms: tuple[Transform, ...]) -> tuple[Transform, ...]:
    """Return the leading `transforms` that form a view. Imputation is omitted, as the domain has its own."""
    candidates = [transform for transform in transforms if not isinstance(transform, Imputation)]
    selected = list(takewhile(lambda transform: isinstance(transform, _VIEW_TRANSFORM_TYPES), candidates))
    while selected and isinstance(selected[-1], LogTransform):
        selected.pop()
    # SNV removes the same offset and scale as MSC, but not the sign, so an inverted spectrum stays outside.
    return tuple(
        StandardNormalVariate() if isinstance(transform, ScatterCorrection) else transform for transform in selected
    )
