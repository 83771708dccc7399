"""Validation, grouping and canonical ordering of the samples of a study."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from decisionplane.data.alignment import align_dataset
from decisionplane.data.dataset import Dataset
from decisionplane.data.labels import check_class_name_length, encode_classes
from decisionplane.exceptions import InputError
from decisionplane.resampling.design import SampleDesign, check_two_samples_per_class
from decisionplane.resampling.replicates.grouping import Grouping
from decisionplane.studies.audit.roles import ExaminedFactor
from decisionplane.studies.audit.sample import AuditSample
from decisionplane.studies.audit.series import find_analogue_series
from decisionplane.studies.audit.stated_roles import apply_stated_roles
from decisionplane.studies.audit.structure import SampleStructure, examine_factors, find_sample_structure
from decisionplane.studies.authenticity import resolve_one_class_method, resolve_target_label, to_one_class_dataset
from decisionplane.studies.options import StudyOptions
from decisionplane.utils.arrays import Floats, Ints, Labels

_MAX_CLASS_COUNT = 200


@dataclass(frozen=True, eq=False)
class StudyInputs:
    """The validated inputs of a study.

    `X`, `design` and the analogue `series` have their rows in the canonical order `row_order`, which depends only on
    the values, so the order of the input rows does not affect the results. Every other field is in the input order.

    With a `target`, `data` and `test_data` have two classes, and only `original_data` has the user's classes.
    """

    original_data: Dataset
    data: Dataset
    test_data: Dataset | None
    target: str | None
    method: Any
    classes: Labels
    labels: Ints
    structure: SampleStructure
    audit_sample: AuditSample
    examined_factors: list[ExaminedFactor]
    row_order: Ints
    X: Floats
    design: SampleDesign
    series: Ints | None

    @property
    def grouping(self) -> Grouping:
        """The rows that stay in one fold and count once."""
        return self.structure.grouping

    @property
    def inverse_row_order(self) -> Ints:
        """The indices that take rows from the canonical order back to the input order."""
        return np.argsort(self.row_order)


def prepare_study_inputs(original_data: Dataset, options: StudyOptions) -> StudyInputs:
    """Validate `original_data` and the test set, resolve the groups and the target, and order the rows."""
    target = None if options.target is None else resolve_target_label(original_data, options.target)
    original_data = apply_stated_roles(original_data, options)
    classes, labels = _check_training_data(original_data)
    if options.test:
        _check_test_columns(options.test, original_data)
    # Uses the original classes: after merging, a compact non-target class could be taken for replicates of one sample.
    structure = find_sample_structure(original_data, labels, options.groups, options.seed)

    data = original_data
    test_data = options.test
    method = options.method
    audit_sample = structure.sample
    if target is not None:
        method = resolve_one_class_method(method, target)
        data = to_one_class_dataset(data, target)
        if test_data:
            test_data = to_one_class_dataset(test_data, target)
        classes, labels = encode_classes(np.asarray(data.y))
        audit_sample = AuditSample.from_groups(data, labels, structure.grouping.codes, options.seed)

    row_order, design = audit_sample.row_order, audit_sample.design
    check_two_samples_per_class(design, classes)
    X = data.X_with_censoring[row_order]
    return StudyInputs(
        original_data=original_data,
        data=data,
        test_data=test_data,
        target=target,
        method=method,
        classes=classes,
        labels=labels,
        structure=structure,
        audit_sample=audit_sample,
        examined_factors=examine_factors(structure, audit_sample, classes, labels),
        row_order=row_order,
        X=X,
        design=design,
        series=find_analogue_series(X, design) if structure.searches_series else None,
    )


def _check_training_data(data: Dataset) -> tuple[Labels, Ints]:
    """Return the classes and the class code of each row. Raise InputError if `data` cannot support a study."""
    assert data.y is not None
    data.check_values()
    classes, labels = encode_classes(data.y)
    check_class_name_length(classes, len(labels))
    if len(classes) > _MAX_CLASS_COUNT:
        raise InputError(
            f"There are {len(classes):,} classes; the limit is {_MAX_CLASS_COUNT}. Is that the right column?"
        )
    is_varying = np.fmax.reduce(data.X) > np.fmin.reduce(data.X)
    if not is_varying.any():
        raise InputError(f"Every feature in {data.source} is constant or empty, so nothing can tell the classes apart.")
    return classes, labels


def _check_test_columns(test_data: Dataset, training_data: Dataset) -> None:
    """Raise InputError if the columns of `test_data` cannot be matched to those of `training_data`."""
    test_column_count = test_data.X.shape[1]
    training_column_count = training_data.X.shape[1]
    if test_data.feature_names and training_data.feature_names:
        schema = training_data.schema.fit_spectral_properties(training_data.X, training_data.axis)
        align_dataset(test_data, training_data.feature_names, schema)
    elif test_data.feature_names not in {None, training_data.column_names}:
        raise InputError(
            "The test set has column names and the training set has none. Give both the same way.", parameter="test"
        )
    elif test_column_count != training_column_count:
        raise InputError(
            f"The test set has {test_column_count} columns, and the training set {training_column_count}.",
            parameter="test",
        )
