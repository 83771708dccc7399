"""The warnings of a study. Each states a problem and a next step, and names parameters in backticks."""

from collections.abc import Iterator

import numpy as np

from decisionplane.model.predictors.class_models import ClassModelPredictor
from decisionplane.rejection.threshold import REJECT_ALL_WIDTH
from decisionplane.studies.audit_messages import collect_audit_warnings
from decisionplane.studies.diagnostics.gross_outliers import check_gross_outliers
from decisionplane.studies.result import BaseStudyResult
from decisionplane.utils.formatting import format_list, format_percent

_MIN_ROWS_FOR_FEATURE_CHECK = 20
_MAX_LISTED_FEATURES = 4
_MAX_CLASS_MODEL_DISTANCE = 10
_MIN_SENSITIVITY = 0.5
_MIN_SHIFTED_SENSITIVITY = 0.2
_MAX_NEW_BATCH_ACCURACY_DROP = 0.05
_MAX_OUTSIDE_DOMAIN_FRACTION = 0.4
_MIN_OUTSIDE_DOMAIN_COUNT = 2
# The error among accepted samples may exceed `max_error` by this factor and then by this tolerance.
_MAX_ERROR_FACTOR = 1.5
_MAX_ERROR_TOLERANCE = 0.02
_MIN_COVERAGE = 0.5


def collect_warnings(result: BaseStudyResult) -> list[str]:
    """Return the warnings about the features, outliers, score, design, domain and dead zone of `result`."""
    return [
        *check_gross_outliers(result),
        *_check_features(result),
        *_check_class_model_outliers(result),
        *_check_score(result),
        *collect_audit_warnings(result),
        *_check_batches(result),
        *_check_external_test(result),
        *_check_domain(result),
        *_check_dead_zone(result),
    ]


def _check_features(result: BaseStudyResult) -> Iterator[str]:
    """Yield warnings about features that look like class codes or row counters, which can leak the class."""
    X = result.data.X
    if len(X) < _MIN_ROWS_FOR_FEATURE_CHECK or result.data.schema.fingerprint:
        return
    labels = result.design.labels
    _, first_row_indices = np.unique(labels, return_index=True)
    first_rows = X[first_row_indices]
    is_class_code = (first_rows[labels] == X).all(axis=0) & (np.ptp(first_rows, axis=0) > 0)
    is_counter = (np.diff(X, axis=0) == 1).all(axis=0)
    feature_names = np.array(result.data.column_names)
    for is_flagged, description in (
        (is_class_code, "has a single value in each class"),
        (is_counter, "counts up row by row"),
    ):
        if is_flagged.any():
            yield (
                f"Feature {format_list(feature_names[is_flagged], _MAX_LISTED_FEATURES)} {description}. "
                "If that is a code and not a measurement, leave it out with `ignore`: it can give the class away."
            )


def _check_class_model_outliers(result: BaseStudyResult) -> Iterator[str]:
    """Yield a warning about training rows far outside the model of their class, if the predictor has class models."""
    predictor = result.pipeline.predictor
    if not isinstance(predictor, ClassModelPredictor):
        return
    labels = result.design.labels
    X = result.pipeline.preprocess_rows(result.data.X_with_censoring)
    distances = predictor.compute_distances_and_scores(X)[0]
    if predictor.target is None:
        true_class_distance = distances[np.arange(len(labels)), labels]
    else:
        true_class_distance = distances[:, 0] * (labels == predictor.target)
    outlier_names = result.data.row_names[true_class_distance > _MAX_CLASS_MODEL_DISTANCE]
    if len(outlier_names):
        yield (
            f"Far outside the model of their own class: {format_list(outlier_names)}. "
            "Check for a failed measurement or a wrong label."
        )


def _check_score(result: BaseStudyResult) -> Iterator[str]:
    """Yield warnings about an interval that is not above chance, and about classes with a low sensitivity."""
    lower, upper = result.interval
    if upper < result.chance_level:
        yield (
            "The score is far below chance. Check for a class that changes between batches or folds, and for "
            "near-identical samples with different labels."
        )
    if result.verdict != "supported":
        return
    sensitivity = result.summary.confusion_matrix.sensitivity
    is_shifted = result.reject_option_predictor.offsets is not None
    if is_shifted:
        missed_classes = result.classes[sensitivity < _MIN_SHIFTED_SENSITIVITY]
        if len(missed_classes):
            yield f"With these priors and costs the model seldom calls {format_list(missed_classes)}. Check them."
        return
    if lower <= result.chance_level:
        yield "The interval still includes chance. More samples would show whether the model is useful."
    missed_classes = result.classes[sensitivity < _MIN_SENSITIVITY]
    if len(missed_classes):
        yield (
            f"Fewer than half the samples of {format_list(missed_classes)} are recognised. See in the confusion "
            "matrix what they are taken for; add samples of them, or merge the classes."
        )


def _check_batches(result: BaseStudyResult) -> Iterator[str]:
    """Yield a warning if a supported model may not generalise to new batches."""
    if result.verdict != "supported" or not result.batches:
        return
    left_out_accuracy = result.batches.left_out_accuracy
    min_accuracy = min(result.interval[0], result.balanced_accuracy - _MAX_NEW_BATCH_ACCURACY_DROP)
    if not result.batches.has_single_batch_class and left_out_accuracy is not None and left_out_accuracy < min_accuracy:
        yield (
            f"On a batch that it has not seen, the model scores only {format_percent(left_out_accuracy)}. "
            "Expect that of new batches, or correct the batch effect first."
        )


def _check_external_test(result: BaseStudyResult) -> Iterator[str]:
    """Yield a warning if the external test is significantly worse than a study that it still supports."""
    test = result.test
    if result.verdict == "supported" and test and test.interval and test.interval[1] < result.interval[0]:
        yield "The test set scored clearly less than the cross-validation. For samples like those, quote its score."


def _check_domain(result: BaseStudyResult) -> Iterator[str]:
    """Yield a warning about modelled classes whose held-out samples are often outside the domain."""
    counts = result.rejection.counts
    is_often_outside = counts.outside_domain > _MAX_OUTSIDE_DOMAIN_FRACTION * counts.class_sizes
    is_often_outside &= counts.outside_domain >= _MIN_OUTSIDE_DOMAIN_COUNT
    if result.target is not None:
        is_often_outside &= result.classes == result.target
    if is_often_outside.any():
        yield (
            f"Samples of {format_list(result.classes[is_often_outside])} often fall outside the model's domain, "
            "so new ones will be refused too. Add more of them."
        )


def _check_dead_zone(result: BaseStudyResult) -> Iterator[str]:
    """Yield a warning if `max_error` was not attained, or if the default dead zone leaves a low coverage."""
    max_error = result.options.max_error
    if max_error is None:
        # `result.coverage` omits the samples that a one-class model rightly calls "not_target".
        coverage = result.rejection.counts.coverage
        if result.verdict == "supported" and coverage < _MIN_COVERAGE and result.options.dead_zone is None:
            yield (
                f"The model accepts only {format_percent(coverage)} of samples. To have it answer more, at a "
                "higher error, set `max_error`."
            )
        return
    if result.dead_zone >= REJECT_ALL_WIDTH:
        yield (
            f"No dead zone brings the error down to {format_percent(max_error)}, so no sample is accepted. Allow more."
        )
        return
    error = 1 - result.rejection.counts.accepted.accuracy
    if error > _MAX_ERROR_FACTOR * max_error + _MAX_ERROR_TOLERANCE:
        yield (
            f"Accepted held-out samples were {format_percent(error)} wrong, not {format_percent(max_error)}. "
            "Add samples."
        )
