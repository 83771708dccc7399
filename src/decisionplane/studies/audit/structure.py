"""The part of the audit that precedes validation: which rows belong together, and the role of each column."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from decisionplane.data.dataset import Dataset
from decisionplane.data.metadata import MetadataColumn, parse_counters
from decisionplane.resampling.replicates.grouping import Grouping, resolve_groups
from decisionplane.studies.audit.clusters import ClusterSearch, search_clusters
from decisionplane.studies.audit.combinations import combine_factors
from decisionplane.studies.audit.factors import Factor
from decisionplane.studies.audit.findings import AuditFinding, Role
from decisionplane.studies.audit.roles import ExaminedFactor, examine_factor, get_default_role
from decisionplane.studies.audit.sample import AuditSample
from decisionplane.studies.audit.units import UnitSearch
from decisionplane.utils.arrays import Ints, Labels, merge_partitions
from decisionplane.utils.formatting import format_count
from decisionplane.utils.text_arrays import convert_to_text


@dataclass(frozen=True, eq=False)
class SampleStructure:
    """The groups of a table's rows, and the evidence for them.

    Attributes
    ----------
    grouping : Grouping
        The rows that must stay in one fold.
    findings : list of AuditFinding
        The columns that name units or pairs, and any clusters that became groups.
    all_factors : list of Factor
        The metadata columns.
    factors : list of Factor
        Those that remain to be examined.
    sample : AuditSample
        The units of `grouping`.
    cluster_search : ClusterSearch or None
        The evidence of replicates that are not in `grouping`, if there is any.
    searches_series : bool
        Whether the features are fingerprints whose analogue series are to be found.
    """

    grouping: Grouping
    findings: list[AuditFinding]
    all_factors: list[Factor]
    factors: list[Factor]
    sample: AuditSample
    cluster_search: ClusterSearch | None
    searches_series: bool


def find_sample_structure(data: Dataset, labels: Ints, groups: Any, seed: int) -> SampleStructure:
    """Return the structure of the rows of `data`. `groups` is the parameter of `decisionplane.study`."""
    search = UnitSearch(data, labels, resolve_groups(data, labels, groups), seed)
    all_factors = _list_factors(data)
    if isinstance(groups, str) or (groups is None and _is_search_disabled(data, "group")):
        return SampleStructure(
            search.grouping, [], all_factors, all_factors, search.sample, None, searches_series=False
        )

    findings = []
    factors = list(all_factors)
    # A coarser column is examined on the units of the finer ones, whose replicates would otherwise pass for its effect.
    for factor in sorted(all_factors, key=lambda factor: -factor.level_count):
        if finding := search.examine_factor(factor):
            findings.append(finding)
            # A number that marks units, such as a day or an age, can also carry a trend.
            if finding.is_confounding or not factor.is_numeric:
                factors.remove(factor)

    has_compound_groups = groups is None and data.group_name == "compound" and "group" not in data.options
    searches_series = has_compound_groups and data.schema.fingerprint is not None
    has_stated_groups = groups is not None or data.groups is not None
    cluster_search = None if has_stated_groups else search_clusters(search.sample)
    grouping = _group_isolated_clusters(cluster_search, search.grouping) if cluster_search else None
    if grouping:
        findings.append(AuditFinding(None, "clusters", "grouped", level_count=int(grouping.codes.max()) + 1))
        search.set_grouping(grouping)
        cluster_search = None
    return SampleStructure(
        search.grouping, findings, all_factors, factors, search.sample, cluster_search, searches_series
    )


def examine_factors(
    structure: SampleStructure, sample: AuditSample, classes: Labels, labels: Ints
) -> list[ExaminedFactor]:
    """Return the role of each remaining factor of `structure` that is searched for, and of their combinations."""
    examined_factors = []
    batches = []
    trends = []
    unit_count = len(sample.design.unit_first_rows)
    for factor in (replace(factor, unit_count=unit_count) for factor in structure.factors):
        role = get_default_role(factor)
        if factor.column.stated_role or not _is_search_disabled(sample.data, role):
            examined_factor = examine_factor(factor, sample, classes, labels)
            examined_factors.append(examined_factor)
            if examined_factor.finding.role == "batch":
                batches.append(factor)
            elif examined_factor.finding.role in {"order", "covariate"}:
                trends.append(factor)
    for factor in combine_factors(batches, trends, sample, labels):
        examined_factors.append(examine_factor(factor, sample, classes, labels))
    return examined_factors


def list_column_roles(structure: SampleStructure, classes: Labels, labels: Ints) -> dict[str, Role]:
    """Return the role of each metadata column by name, as a study would find it."""
    roles = {factor.name: get_default_role(factor) for factor in structure.all_factors}
    findings = list(structure.findings)
    if len(classes) > 1:
        findings[:0] = [factor.finding for factor in examine_factors(structure, structure.sample, classes, labels)]
    return roles | {name: finding.role for finding in findings if (name := finding.column or "") in roles}


def get_batch_name(data: Dataset) -> str:
    """Return the name under which the audit lists `data.batches`."""
    return data.batch_name or "batches"


def _is_search_disabled(data: Dataset, option_name: str) -> bool:
    """Return whether the reading option `option_name` of `data` is "none"."""
    return any(str(value).lower() == "none" for value in np.ravel(data.options.get(option_name, ())))


def _list_factors(data: Dataset) -> list[Factor]:
    """Return a factor for each metadata column, with `data.batches` as the stated batch."""
    columns = [parse_counters(column) for column in data.metadata if column.stated_role != "batch"]
    if data.batches is not None:
        columns.insert(0, MetadataColumn(get_batch_name(data), convert_to_text(data.batches), stated_role="batch"))
    return list(map(Factor, columns))


def _group_isolated_clusters(cluster_search: ClusterSearch, grouping: Grouping) -> Grouping | None:
    """Return `grouping` coarsened by clusters that must be specimens, or None if there are no new ones."""
    sample = cluster_search.sample
    row_count = len(grouping.codes)
    clusters = cluster_search.find_isolated_clusters() if len(sample.rows) == row_count else None
    if clusters is None:
        return None
    row_clusters = np.empty(row_count, np.intp)
    row_clusters[sample.rows] = clusters[sample.row_units]
    codes = merge_partitions([grouping.codes, row_clusters])
    if codes.max() == grouping.codes.max():
        return None
    description = (
        f"Replicates were found from distinct clusters of similar rows: the {row_count:,} rows form "
        f"{format_count(codes.max() + 1, 'group')}, each kept in one fold."
    )
    return Grouping(codes, description)
