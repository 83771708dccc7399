"""The part of the audit that follows validation: whether the difference between the classes survives each factor."""

from collections.abc import Iterable
from dataclasses import dataclass, replace

import numpy as np

from decisionplane.metrics.classification import SIGNIFICANCE_LEVEL
from decisionplane.studies.audit.class_difference import ClassDifferenceTest
from decisionplane.studies.audit.factors import Adjustment, Factor
from decisionplane.studies.audit.findings import Action, AuditFinding
from decisionplane.studies.audit.roles import ExaminedFactor
from decisionplane.studies.audit.structure import SampleStructure
from decisionplane.utils.arrays import Floats, Ints, encode_values

# Clusters only approximate the specimens, and a stray replicate favours the classes, so their p-value is multiplied.
_CLUSTER_P_VALUE_FACTOR = 2
# If the test sees no difference even without the clusters, the study found one of another kind than it can judge.
_MAX_UNCLUSTERED_P_VALUE = 0.2


@dataclass(frozen=True, eq=False)
class DesignAudit:
    """The outcome of the audit.

    Attributes
    ----------
    findings : list of AuditFinding
        One entry for each factor that was examined, with those that the study acted on first.
    adjustments : list of Adjustment
        The factors over which the headline balances the classes.
    notable_factors : list of Factor
        The columns of those factors, and any others that may account for the classes.
    joint_findings : list of AuditFinding
        The factors and clusters that matter, which are also tested together if there are several.
    joint_p_value : float or None
        The p-value of the classes in that test, or None if there was none.
    """

    findings: list[AuditFinding]
    adjustments: list[Adjustment]
    notable_factors: list[Factor]
    joint_findings: list[AuditFinding]
    joint_p_value: float | None

    @property
    def fails_jointly(self) -> bool:
        """Whether the classes cannot be told apart once all of `joint_findings` are respected."""
        return self.joint_p_value is not None and self.joint_p_value > SIGNIFICANCE_LEVEL

    @property
    def confounders(self) -> list[AuditFinding]:
        """The factors that may account for the difference between the classes, alone or else together."""
        confounders = [finding for finding in self.findings if finding.is_confounding]
        return confounders or (self.joint_findings if self.fails_jointly else [])

    def get_p_value(self, column: str) -> float | None:
        """Return the p-value of the classes with `column` respected, or None if that was not tested."""
        return next((finding.p_value for finding in self.findings if finding.column == column), None)

    def encode_nuisance(self, rows: Ints) -> Floats | None:
        """Return the regression columns of `adjustments` for the input `rows`, or None if there are none."""
        if not self.adjustments:
            return None
        return np.hstack([adjustment.encode_rows(rows) for adjustment in self.adjustments])


def audit_design(
    structure: SampleStructure,
    test: ClassDifferenceTest,
    examined_factors: list[ExaminedFactor],
    row_series: Ints | None,
    p_value: float,
    *,
    holds_out_series: bool,
) -> DesignAudit:
    """Test the classes again beside each factor that could explain them.

    `row_series` is the analogue series of each input row, if there are any, and `p_value` that of the study's own test.
    `holds_out_series` says whether the folds of the study kept each series whole.
    """
    tested_factors = [replace(factor, finding=_test_factor(factor, test)) for factor in examined_factors]
    findings = _merge_findings(structure.findings, [factor.finding for factor in tested_factors], p_value)

    cluster_findings = []
    partitions = []
    if row_series is not None:
        partitions = [encode_values(row_series[test.sample.first_rows])]
        action: Action = "grouped" if holds_out_series else "tested"
        column = test.sample.data.schema.structure_column
        finding = AuditFinding(column, "series", action, level_count=int(row_series.max()) + 1)
        cluster_findings = [_test_clusters(finding, test, partitions)]
    elif structure.cluster_search and p_value <= SIGNIFICANCE_LEVEL:
        partitions = structure.cluster_search.build_partitions()
        finding = AuditFinding(None, "clusters", "tested", level_count=int(partitions[0].max()) + 1)
        finding = replace(finding, class_p_value=structure.cluster_search.p_value)
        cluster_findings = [_test_clusters(finding, test, partitions)]
    findings += cluster_findings
    findings.sort(key=lambda finding: (not finding.is_confounding, finding.action == "none"))

    influential_factors = [factor for factor in tested_factors if factor.is_influential]
    # Where the classes do not overlap in a factor, too few clusters lie near the changeover to test both at once.
    if any(factor.is_separating for factor in influential_factors):
        cluster_findings, partitions = [], []
    joint_findings = [*(factor.finding for factor in influential_factors), *cluster_findings]
    joint_p_value = None
    if len(joint_findings) > 1:
        joint_p_value = test.compute_p_value(_list_adjustments(influential_factors), partitions)
    return DesignAudit(
        findings=findings,
        adjustments=_list_adjustments(factor for factor in tested_factors if factor.finding.action == "adjusted"),
        notable_factors=_select_notable_factors(structure, tested_factors, findings),
        joint_findings=joint_findings,
        joint_p_value=joint_p_value,
    )


def _is_notable(finding: AuditFinding) -> bool:
    """Return whether `finding` changed the verdict or the headline."""
    return finding.is_confounding or finding.action == "adjusted"


def _list_adjustments(examined_factors: Iterable[ExaminedFactor]) -> list[Adjustment]:
    return [factor.adjustment for factor in examined_factors if factor.adjustment]


def _merge_findings(
    unit_findings: list[AuditFinding], factor_findings: list[AuditFinding], p_value: float
) -> list[AuditFinding]:
    """Return both lists, with a second entry for a column of units only if its trend is notable.

    The study's own `p_value` already respects the groups.
    """
    unit_columns = {finding.column for finding in unit_findings}
    return [
        *(replace(finding, p_value=p_value) if finding.action == "grouped" else finding for finding in unit_findings),
        *(finding for finding in factor_findings if finding.column not in unit_columns or _is_notable(finding)),
    ]


def _select_notable_factors(
    structure: SampleStructure, examined_factors: list[ExaminedFactor], findings: list[AuditFinding]
) -> list[Factor]:
    """Return the columns, and the combinations of columns, whose `findings` are notable."""
    factors = [*structure.all_factors, *(adjustment.factor for adjustment in _list_adjustments(examined_factors))]
    factor_by_name = {factor.name: factor for factor in factors}
    notable_names = {finding.column for finding in findings if _is_notable(finding)}
    return [factor for name, factor in factor_by_name.items() if name in notable_names]


def _test_factor(examined_factor: ExaminedFactor, test: ClassDifferenceTest) -> AuditFinding:
    """Return the finding of `examined_factor`, with the test of the classes beside it if it needs one."""
    finding = examined_factor.finding
    if examined_factor.adjustment is None:
        return finding
    p_value = test.compute_p_value([examined_factor.adjustment])
    is_confounding = p_value > SIGNIFICANCE_LEVEL
    if not examined_factor.is_influential:
        # Neither has been shown to matter beside the other, so the factor counts only if its evidence is the stronger.
        is_confounding &= p_value > (finding.feature_p_value or 0.0)
    return replace(finding, p_value=p_value, is_confounding=is_confounding)


def _test_clusters(finding: AuditFinding, test: ClassDifferenceTest, partitions: list[Ints]) -> AuditFinding:
    """Return `finding` with the test of the classes that leaves out each cluster of `partitions`."""
    p_value = test.compute_p_value(partitions=partitions)
    if finding.role == "clusters":
        p_value = min(1.0, _CLUSTER_P_VALUE_FACTOR * p_value)
    is_confounding = p_value > SIGNIFICANCE_LEVEL and test.compute_p_value() <= _MAX_UNCLUSTERED_P_VALUE
    return replace(finding, p_value=p_value, is_confounding=is_confounding)
