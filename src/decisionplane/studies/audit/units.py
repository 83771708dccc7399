"""The search for columns whose levels are sampling units or pairs, and so must each stay in one fold."""

from dataclasses import dataclass, replace

import numpy as np

from decisionplane.data.dataset import Dataset
from decisionplane.resampling.design import SampleDesign
from decisionplane.resampling.replicates.grouping import Grouping
from decisionplane.studies.audit.association import compute_level_agreement, encode_indicators, is_function_of
from decisionplane.studies.audit.factors import Factor
from decisionplane.studies.audit.findings import AuditFinding, Role
from decisionplane.studies.audit.names import has_nuisance_name, has_outcome_name, is_reference_level
from decisionplane.studies.audit.sample import AuditSample
from decisionplane.utils.arrays import Ints, encode_values, has_shared_code, merge_partitions
from decisionplane.utils.formatting import format_count

# Levels are nested in the classes if samples of one level agree this often, and this far beyond chance.
_MIN_NESTED_KAPPA = 0.8
_MIN_AGREEMENT_Z_SCORE = 3.0
# With this many nested levels in each class, grouping costs little, so it needs no evidence from the measurements.
_MIN_SAFE_LEVELS_PER_CLASS = 5
_MIN_CROSSED_LEVEL_COUNT = 10
_MIN_PAIR_COUNT = 5
_MIN_PAIRED_FRACTION = 0.8
# The evidence that rows of one level are alike: moderate for a nested or paired column, and strong for any other,
# of which a file can have many.
_MAX_LIKENESS_P_VALUE = 0.01
_MIN_CROSSED_Z_SCORE = 4.0
_TREND_DEGREE = 3
# A column completes the detected groups if they already equal this much of it, and it joins few of them.
_MIN_DETECTED_FRACTION = 0.5
_MAX_JOINED_FRACTION = 0.1


@dataclass(eq=False)
class UnitSearch:
    """Coarsens `grouping` by each column that names sampling units or pairs, and keeps `sample` up to date.

    Attributes
    ----------
    data : Dataset
        The rows.
    labels : ndarray of shape (n_rows,)
        The class codes.
    grouping : Grouping
        The groups so far.
    seed : int
        The seed of the tests.
    """

    data: Dataset
    labels: Ints
    grouping: Grouping
    seed: int
    _sample: AuditSample | None = None
    _has_unit_column: bool = False

    @property
    def sample(self) -> AuditSample:
        """The sample of the current groups, which is built when first needed."""
        if self._sample is None:
            self._sample = AuditSample.from_groups(self.data, self.labels, self.grouping.codes, self.seed)
        return self._sample

    def set_grouping(self, grouping: Grouping) -> None:
        """Replace the groups."""
        self.grouping = grouping
        self._sample = None

    def examine_factor(self, factor: Factor) -> AuditFinding | None:
        """Return the finding if `factor` names units or pairs, and group by it where that is possible."""
        codes = factor.unit_codes
        if factor.column.stated_role or not factor.is_discrete or not has_shared_code(codes).any():
            return None
        first_rows = SampleDesign(self.labels, self.grouping.codes).unit_first_rows
        is_paired = _is_paired(encode_values(codes[first_rows]), self.labels[first_rows])
        role: Role = "pairing" if is_paired else "unit"
        finding = AuditFinding(factor.name, role, "grouped", level_count=len(np.unique(codes)))
        merged_codes = merge_partitions([self.grouping.codes, codes])
        if not (self._completes_groups(codes, merged_codes) or self._names_units(factor, first_rows, is_paired)):
            return None
        self._has_unit_column = True
        if SampleDesign(self.labels, merged_codes).class_unit_counts.min() < 2:
            return replace(finding, action="none", is_confounding=True)
        kind = "pairs" if is_paired else "replicates"
        description = (
            f"The column '{factor.name}' marks {kind}: the {len(codes):,} rows form "
            f"{format_count(merged_codes.max() + 1, 'group')}, each kept in one fold."
        )
        is_named = is_function_of(codes, merged_codes) and not factor.is_missing.any()
        self.set_grouping(Grouping(merged_codes, description, names=factor.column.cells if is_named else None))
        return finding

    def _completes_groups(self, codes: Ints, merged_codes: Ints) -> bool:
        """Return whether the levels `codes` are the detected groups, but for a few rows that the detection missed.

        `merged_codes` are the groups once they are merged with those levels.
        """
        if self.grouping.is_user_supplied or self._has_unit_column:
            return False
        group_codes = self.grouping.codes
        is_level = _count_partners(codes) == _count_partners(merged_codes)
        is_detected = is_level & (_count_partners(group_codes) == _count_partners(codes))
        # Where levels join whole groups, as equal ages join patients, nothing was missed.
        joins_groups = has_shared_code(group_codes) & ~is_detected
        is_replicate = has_shared_code(codes)
        return bool(
            is_detected[is_replicate].mean() >= _MIN_DETECTED_FRACTION and joins_groups.mean() <= _MAX_JOINED_FRACTION
        )

    def _names_units(self, factor: Factor, first_rows: Ints, is_paired: bool) -> bool:
        """Return whether `factor` names units or pairs, judged by the `first_rows` of the current units."""
        if is_function_of(self.grouping.codes, factor.unit_codes):
            return False
        labels = self.labels[first_rows]
        agreement = compute_level_agreement(encode_values(factor.unit_codes[first_rows]), labels)
        levels = encode_values(factor.levels[first_rows])
        level_count = levels.max() + 1
        is_nested = agreement.kappa >= _MIN_NESTED_KAPPA and agreement.z_score >= _MIN_AGREEMENT_Z_SCORE
        if is_nested:
            return self._are_nested_levels_units(factor, levels, labels)
        if is_paired:
            return self._are_rows_alike(factor)
        # A few large levels that cross the classes are batches.
        has_many_levels = level_count >= _MIN_CROSSED_LEVEL_COUNT and level_count**2 >= len(levels)
        trend_degree = _TREND_DEGREE if factor.is_numeric else 0
        return has_many_levels and self._are_rows_alike(factor, trend_degree, _MIN_CROSSED_Z_SCORE)

    def _are_nested_levels_units(self, factor: Factor, levels: Ints, labels: Ints) -> bool:
        """Return whether levels that each lie in one class are units, rather than the class in finer steps."""
        level_counts = SampleDesign(labels, levels).class_unit_counts
        if factor.level_count <= len(level_counts):
            return False
        has_many_levels = level_counts.min() >= _MIN_SAFE_LEVELS_PER_CLASS
        if not has_many_levels and (has_outcome_name(factor.name) or self._has_reference_class(factor)):
            return False
        if factor.has_class_thresholds(self.labels):
            # The measurements may follow a stage steadily, which is no sign of units.
            return (factor.is_categorical and has_nuisance_name(factor.name)) or self._are_rows_alike(factor, 1)
        return has_many_levels or has_nuisance_name(factor.name) or self._are_rows_alike(factor)

    def _has_reference_class(self, factor: Factor) -> bool:
        """Return whether a whole class has a level such as "none", so that the other levels are kinds of the rest."""
        assert self.data.y is not None
        level_counts = SampleDesign(self.labels, factor.levels).class_unit_counts
        first_rows = np.unique(self.labels, return_index=True)[1][level_counts == 1]
        return any(is_reference_level(factor.column.cells[row], str(self.data.y[row])) for row in first_rows)

    def _are_rows_alike(self, factor: Factor, trend_degree: int = 0, min_z_score: float = 0.0) -> bool:
        """Return whether the units of one level are more alike than their class and a trend in `factor` explain."""
        sample = self.sample
        indicators = encode_indicators(encode_values(factor.unit_codes[sample.first_rows]))
        trend = factor.encode_trend(sample.first_rows, trend_degree) if trend_degree else None
        shared_indicators = indicators[:, indicators.sum(axis=0) > 1]
        outcome = sample.test_feature_association(shared_indicators, trend)
        return outcome is not None and outcome.p_value <= _MAX_LIKENESS_P_VALUE and outcome.z_score >= min_z_score


def _count_partners(codes: Ints) -> Ints:
    """Return, for each row, the number of other rows with its code."""
    return np.bincount(codes)[codes] - 1


def _is_paired(levels: Ints, labels: Ints) -> bool:
    """Return whether nearly all samples are in `levels` that have one sample of each of several classes."""
    level_sizes = np.bincount(levels)
    class_counts = np.bincount(levels[SampleDesign(labels, levels).unit_first_rows])
    is_pair = (level_sizes == class_counts) & (level_sizes > 1)
    return bool(is_pair.sum() >= _MIN_PAIR_COUNT and is_pair[levels].mean() >= _MIN_PAIRED_FRACTION)
