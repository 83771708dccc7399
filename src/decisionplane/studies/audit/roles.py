"""The role of a column that names no sampling units, and whether it could produce a difference between the classes."""

from dataclasses import dataclass, replace

import numpy as np

from decisionplane.metrics.classification import SIGNIFICANCE_LEVEL
from decisionplane.studies.audit.association import ClassAssociation, compute_class_association, is_function_of
from decisionplane.studies.audit.factors import Adjustment, Factor
from decisionplane.studies.audit.findings import AuditFinding, Role
from decisionplane.studies.audit.names import has_index_name, has_nuisance_name, has_outcome_name, matches_class_name
from decisionplane.studies.audit.sample import AuditSample
from decisionplane.utils.arrays import Ints, Labels

# Text with fewer samples per level than this names the samples, and is not a factor.
_MIN_LEVEL_SIZE = 1.5
# A factor matters if it goes with both the class and the measurements. The limit on the product of the two p-values
# lets strong evidence of one make up for weak evidence of the other, and keeps ten harmless columns quiet.
_MAX_CLASS_P_VALUE = 0.2
_MAX_P_VALUE_PRODUCT = 1e-3
# A factor that explains this much of the class varies too little within the classes for its own effect to be ruled out.
_MIN_SUSPECT_FRACTION = 0.25
# A quantity that is named like an outcome is one if it explains this much of the class.
_MIN_OUTCOME_FRACTION = 0.3
# The degrees to which a trend is raised, each only if the measurements follow its further terms.
_TREND_DEGREES = (1, 3, 7, 15, 25)
_CLASS_TEST_DEGREE_COUNT = 4
_MAX_FURTHER_TERMS_P_VALUE = 0.2
_MIN_UNITS_PER_DEGREE = 3


@dataclass(frozen=True, eq=False)
class ExaminedFactor:
    """A column with its role and, if the classes must be tested again beside it, its `adjustment`.

    `is_influential` is True if the factor is known to go with both the class and the measurements. The action of
    `finding` is "adjusted" if the classes are also so uneven in it that the headline must be reweighted.
    `is_separating` is True if the classes occupy separate ranges of the factor.
    """

    finding: AuditFinding
    adjustment: Adjustment | None = None
    is_influential: bool = False
    is_separating: bool = False


def get_default_role(factor: Factor) -> Role:
    """Return the stated role of `factor`, or else the one that its values suggest without the classes."""
    if factor.level_count == 1:
        return "constant"
    if factor.column.stated_role:
        return factor.column.stated_role
    if factor.is_row_counter and has_index_name(factor.name):
        return "identifier"
    if factor.column.is_time and (factor.is_sequence or not factor.is_categorical):
        return "order"
    if factor.is_sequence and factor.mean_level_size < _MIN_LEVEL_SIZE:
        return "order"
    if not factor.is_categorical:
        return "covariate"
    return "batch" if factor.mean_level_size >= _MIN_LEVEL_SIZE else "identifier"


def examine_factor(factor: Factor, sample: AuditSample, classes: Labels, labels: Ints) -> ExaminedFactor:
    """Return the role of `factor` and its associations. `labels` index `classes`, for all rows."""
    role = get_default_role(factor)
    # Numbered levels that each lie in one class leave nothing to compare within them, but may follow a trend.
    is_trend = not factor.is_categorical or (factor.is_sequence and factor.has_class_thresholds(labels))
    finding = AuditFinding(factor.name, role, level_count=None if is_trend else factor.level_count)
    if role in {"constant", "identifier"}:
        return ExaminedFactor(finding)
    is_stated = factor.column.stated_role is not None
    if not is_stated and _is_outcome(factor, sample, classes, labels):
        is_ambiguous = _is_ambiguous_outcome(factor, sample, classes, labels)
        return ExaminedFactor(replace(finding, role="outcome", is_ambiguous=is_ambiguous))

    association = _test_trend_with_class(factor, sample) if is_trend else _test_levels_with_class(factor, sample)
    finding = replace(finding, class_p_value=association.p_value)
    if association.p_value > _MAX_CLASS_P_VALUE:
        return ExaminedFactor(finding)
    if is_trend:
        degree, feature_p_value = _fit_trend_degree(factor, sample)
    else:
        outcome = sample.test_feature_association(sample.average_columns(factor.encode_levels))
        degree, feature_p_value = None, outcome.p_value if outcome else None
    finding = replace(finding, feature_p_value=feature_p_value)
    is_unbalanced = association.p_value <= SIGNIFICANCE_LEVEL
    is_influential = is_unbalanced and (is_stated or feature_p_value is None)
    if feature_p_value is not None and feature_p_value <= SIGNIFICANCE_LEVEL:
        is_influential |= association.p_value * feature_p_value <= _MAX_P_VALUE_PRODUCT
    is_suspect = is_unbalanced and association.explained_fraction >= _MIN_SUSPECT_FRACTION
    if is_influential or is_suspect:
        finding = replace(finding, action="adjusted" if is_influential and is_unbalanced else "tested")
        return ExaminedFactor(finding, Adjustment(factor, degree), is_influential, factor.has_class_thresholds(labels))
    return ExaminedFactor(finding)


def _is_outcome(factor: Factor, sample: AuditSample, classes: Labels, labels: Ints) -> bool:
    """Return whether `factor` is the class again: in other words, in other steps, or as the quantity behind it."""
    if _matches_class_names(factor, classes, labels):
        return True
    if factor.column.is_time or has_nuisance_name(factor.name):
        return False
    follows_class = is_function_of(factor.levels, labels) or factor.has_class_thresholds(labels)
    follows_class |= factor.is_categorical and is_function_of(labels, factor.levels)
    if not has_outcome_name(factor.name):
        return follows_class and not factor.is_sequence
    if follows_class or not factor.is_numeric:
        return follows_class
    # A second assay or a severity is a consequence of the class, although it does not determine it.
    trend = factor.encode_trend(sample.first_rows, 1)
    return compute_class_association(trend, sample.labels).explained_fraction >= _MIN_OUTCOME_FRACTION


def _matches_class_names(factor: Factor, classes: Labels, labels: Ints) -> bool:
    """Return whether each class has one level of `factor`, whose text is part of the name of the class."""
    if not is_function_of(factor.levels, labels):
        return False
    cells = factor.column.cells[np.unique(labels, return_index=True)[1]]
    return all(map(matches_class_name, cells.tolist(), map(str, classes.tolist()), strict=True))


def _is_ambiguous_outcome(factor: Factor, sample: AuditSample, classes: Labels, labels: Ints) -> bool:
    """Return whether `factor`, which follows the class, could as well be a batch or a covariate that matters."""
    if has_outcome_name(factor.name):
        return False
    if is_function_of(factor.levels, labels):
        return not _matches_class_names(factor, classes, labels)
    if not factor.is_numeric:
        return False
    outcome = sample.test_feature_association(factor.encode_trend(sample.first_rows, 1))
    return outcome is not None and outcome.p_value <= SIGNIFICANCE_LEVEL


def _test_levels_with_class(factor: Factor, sample: AuditSample) -> ClassAssociation:
    return compute_class_association(sample.average_columns(factor.encode_levels), sample.labels)


def _list_trend_degrees(factor: Factor, sample: AuditSample) -> list[int]:
    max_degree = min(sample.unit_count // _MIN_UNITS_PER_DEGREE, factor.level_count - 1)
    return [degree for degree in _TREND_DEGREES if degree <= max(max_degree, 1)]


def _test_trend_with_class(factor: Factor, sample: AuditSample) -> ClassAssociation:
    """Return the strongest association of a trend of any degree with the class, with Bonferroni's correction."""
    degrees = _list_trend_degrees(factor, sample)[:_CLASS_TEST_DEGREE_COUNT]
    adjustments = [Adjustment(factor, degree) for degree in degrees]
    columns_by_degree = (sample.average_columns(adjustment.encode_rows) for adjustment in adjustments)
    strongest = min(compute_class_association(columns, sample.labels) for columns in columns_by_degree)
    return strongest._replace(p_value=min(1.0, len(degrees) * strongest.p_value))


def _fit_trend_degree(factor: Factor, sample: AuditSample) -> tuple[int, float | None]:
    """Return the degree of the trend of the measurements along `factor` within the classes, and its p-value.

    The p-value is that of the linear term, unless the next terms are more significant even after a correction.
    """
    degrees = _list_trend_degrees(factor, sample)
    trend = sample.average_columns(lambda rows: factor.encode_trend(rows, degrees[-1]))
    outcome = sample.test_feature_association(trend[:, :1])
    if outcome is None:
        return 1, None
    p_value = outcome.p_value
    degree = 1
    max_p_value = SIGNIFICANCE_LEVEL
    for next_degree in degrees[1:]:
        outcome = sample.test_feature_association(trend[:, degree:next_degree], trend[:, :degree])
        if outcome is not None and outcome.p_value <= max_p_value:
            p_value = min(p_value, _CLASS_TEST_DEGREE_COUNT * outcome.p_value)
            # Once a drift is known to be curved, too low a degree is the greater risk.
            max_p_value = _MAX_FURTHER_TERMS_P_VALUE
        elif degree > 1 or p_value > SIGNIFICANCE_LEVEL:
            # A straight drift goes on to the cubic terms regardless, because ranks and logarithms bend it.
            break
        degree = next_degree
    return degree, p_value
