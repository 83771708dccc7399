"""Encoding of predictors and transforms as the JSON values of a model file."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from decisionplane.exceptions import InputError
from decisionplane.model.domain import ColumnLimits, Domain, DomainDistances, DomainView
from decisionplane.model.fingerprint_domain import FingerprintDomain
from decisionplane.model.kernels import Kernel
from decisionplane.model.predictors.base import Predictor, PredictorPipeline
from decisionplane.model.predictors.class_models import (
    ClassLimitPredictor,
    Ellipsoid,
    GaussianPredictor,
    LeveragePredictor,
)
from decisionplane.model.predictors.combinations import OneVsRestPredictor, PairwisePredictor, SumPredictor
from decisionplane.model.predictors.kernel_machines import KernelExpansion, KernelPredictor, RegressionPredictor
from decisionplane.model.predictors.linear import DeadZoneLinearPredictor, LinearPredictor, PiecewiseLinearPredictor
from decisionplane.model.predictors.neighbours import NeighboursPredictor
from decisionplane.model.predictors.networks import (
    CommitteePredictor,
    DenseLayer,
    FuzzyCellPredictor,
    NetworkPredictor,
    RadialLayer,
    RegionPredictor,
)
from decisionplane.model.predictors.reject_option import RejectOptionPredictor
from decisionplane.model.predictors.trees import AxisAlignedTreePredictor, ObliqueTreePredictor
from decisionplane.model.transforms import (
    ColumnSelection,
    Imputation,
    LogTransform,
    ProbabilisticQuotient,
    Projection,
    RankTransform,
    SavitzkyGolayFilter,
    Scaling,
    ScatterCorrection,
    SegmentedSavitzkyGolayFilter,
    StandardNormalVariate,
    SubspaceProjection,
    TotalSum,
    Transform,
)


class _Format(NamedTuple):
    """The stored form of one class: its `kind` in the file, and the attribute that each JSON key maps to."""

    kind: str
    component_type: type
    attribute_by_key: Mapping[str, str]


# Saved models depend on every kind and key. A class or an attribute may be renamed; a kind or a key may not.
_FORMATS = (
    _Format(
        "class_limits",
        ClassLimitPredictor,
        {
            "classes": "ellipsoids",
            "limits": "limits",
            "freedom": "degrees_of_freedom",
            "n_classes": "n_classes",
            "target": "target",
        },
    ),
    _Format(
        "ellipsoid", Ellipsoid, {"centre": "centre", "axes": "axes", "weights": "weights", "rest": "residual_weight"}
    ),
    _Format("gaussians", GaussianPredictor, {"classes": "ellipsoids", "offsets": "offsets", "costs": "costs"}),
    _Format(
        "influence",
        LeveragePredictor,
        {
            "classes": "ellipsoids",
            "hyper": "hyper_ellipsoids",
            "blend": "hyper_weight",
            "limits": "limits",
            "n_classes": "n_classes",
            "target": "target",
            "declines": "rejects_rows",
        },
    ),
    _Format("against_rest", OneVsRestPredictor, {"members": "members", "by_distance": "uses_distance"}),
    _Format("pairwise", PairwisePredictor, {"members": "members", "by_distance": "uses_distance", "dag": "is_dag"}),
    _Format("sum_of_rules", SumPredictor, {"members": "members"}),
    _Format(
        "distances",
        DomainDistances,
        {
            "log": "log",
            "scale": "scale",
            "axes": "axes",
            "score_scale": "score_scale",
            "low": "lower_bounds",
            "high": "upper_bounds",
            "penalty": "penalty",
        },
    ),
    _Format(
        "domain",
        Domain,
        {
            "impute": "impute",
            "distances": "distances",
            "typical": "typical_values",
            "limit": "limit",
            "least_size": "min_magnitude",
            "most_size": "max_magnitude",
            "leeway": "class_limit_factors",
            "views": "views",
            "size_columns": "magnitude_columns",
            "column_limits": "column_limits",
        },
    ),
    _Format("view", DomainView, {"steps": "transforms"}),
    _Format("column_limits", ColumnLimits, {"centre": "centre", "inverse_radii": "inverse_radii"}),
    _Format("fingerprint_domain", FingerprintDomain, {"bits": "bit_indices", "axes": "axes", "limits": "limits"}),
    _Format(
        "expansion",
        KernelExpansion,
        {
            "kernel": "kernel",
            "vectors": "vectors",
            "weights": "weights",
            "offsets": "offsets",
            "sizes": "section_sizes",
            "outputs": "output_indices",
        },
    ),
    _Format(
        "kernel_machines",
        KernelPredictor,
        {"expansion": "expansion", "lengths": "weight_norms", "scheme": "scheme", "proximal": "is_proximal"},
    ),
    _Format("regression", RegressionPredictor, {"expansion": "expansion"}),
    _Format(
        "guarded",
        RejectOptionPredictor,
        {"rule": "predictor", "width": "width", "domain": "domain", "offsets": "offsets"},
    ),
    _Format(
        "kernel", Kernel, {"name": "name", "centre": "centre", "gamma": "gamma", "degree": "degree", "coef0": "coef0"}
    ),
    _Format(
        "neighbours",
        NeighboursPredictor,
        {
            "centre": "centre",
            "rows": "training_rows",
            "labels": "labels",
            "count": "neighbour_count",
            "class_weights": "class_weights",
            "by_distance": "weights_by_distance",
            "nearest_wins": "breaks_ties_by_distance",
        },
    ),
    _Format("committee", CommitteePredictor, {"members": "members"}),
    _Format(
        "fuzzy_cells",
        FuzzyCellPredictor,
        {
            "planes": "planes",
            "temperatures": "temperatures",
            "shares": "class_fractions",
            "majorities": "majority_labels",
        },
    ),
    _Format("layer", DenseLayer, {"planes": "planes", "activation": "activation"}),
    _Format("network", NetworkPredictor, {"layers": "layers"}),
    _Format(
        "radial_layer",
        RadialLayer,
        {"origin": "origin", "centres": "centres", "widths": "widths", "includes_rows": "includes_training_rows"},
    ),
    _Format(
        "regions",
        RegionPredictor,
        {
            "planes": "planes",
            "signs": "signs",
            "owners": "region_labels",
            "n_classes": "n_classes",
            "abstains": "rejects_rows",
        },
    ),
    _Format(
        "pieces",
        PiecewiseLinearPredictor,
        {"planes": "planes", "owners": "plane_labels", "includes_rows": "includes_training_rows"},
    ),
    _Format(
        "planes",
        LinearPredictor,
        {"centre": "centre", "weights": "weights", "offsets": "offsets", "exclusive": "is_exclusive"},
    ),
    _Format(
        "thick_planes",
        DeadZoneLinearPredictor,
        {"centre": "centre", "weights": "weights", "offsets": "offsets", "exclusive": "is_exclusive", "width": "width"},
    ),
    _Format("chain", PredictorPipeline, {"steps": "transforms", "rule": "predictor"}),
    _Format("columns", ColumnSelection, {"indices": "indices"}),
    _Format(
        "impute",
        Imputation,
        {"values": "fill_values", "below": "left_censored_values", "above": "right_censored_values"},
    ),
    _Format("log", LogTransform, {"knee": "knee"}),
    _Format("msc", ScatterCorrection, {"reference": "reference"}),
    _Format("pqn", ProbabilisticQuotient, {"reference": "reference"}),
    _Format("project", Projection, {"centre": "centre", "components": "components"}),
    _Format("rank", RankTransform, {"knots": "knots", "levels": "levels"}),
    _Format("savitzky_golay", SavitzkyGolayFilter, {"window": "window", "order": "order", "derivative": "derivative"}),
    _Format("scale", Scaling, {"centre": "centre", "scale": "scale"}),
    _Format(
        "segmented_savitzky_golay",
        SegmentedSavitzkyGolayFilter,
        {
            "window": "window",
            "order": "order",
            "derivative": "derivative",
            "positions": "positions",
            "bounds": "segment_bounds",
        },
    ),
    _Format("snv", StandardNormalVariate, {}),
    _Format("span", SubspaceProjection, {"centre": "centre", "axes": "axes"}),
    _Format("sum", TotalSum, {}),
    _Format(
        "column_tree",
        AxisAlignedTreePredictor,
        {"columns": "columns", "thresholds": "thresholds", "children": "children", "leaves": "leaf_scores"},
    ),
    _Format(
        "tree",
        ObliqueTreePredictor,
        {
            "centre": "centre",
            "weights": "weights",
            "offsets": "offsets",
            "children": "children",
            "leaves": "leaf_scores",
        },
    ),
)
_FORMAT_BY_KIND = {component_format.kind: component_format for component_format in _FORMATS}
_FORMAT_BY_TYPE = {component_format.component_type: component_format for component_format in _FORMATS}


def encode_component(value: Any) -> Any:
    """Return a predictor, a transform or one of their attributes as JSON values.

    Raise `InputError` for a predictor or transform whose class is not in `_FORMATS`.
    """
    if type(value) in _FORMAT_BY_TYPE:
        kind, _, attribute_by_key = _FORMAT_BY_TYPE[type(value)]
        entries = {key: encode_component(getattr(value, attribute)) for key, attribute in attribute_by_key.items()}
        return {"kind": kind} | entries
    if isinstance(value, Predictor | Transform):
        raise InputError(
            "This model wraps an estimator from another library, which a model file cannot store. "
            "Use one of decisionplane's methods to get a model that can be saved."
        )
    if isinstance(value, tuple):
        return [encode_component(item) for item in value]
    if isinstance(value, np.ndarray | np.generic):
        return value.tolist()
    return value


def decode_component(value: Any) -> Any:
    """Return the object that `encode_component` encoded as `value`.

    A list that is empty or holds JSON objects becomes a tuple of components, and any other list an array.
    """
    if isinstance(value, dict):
        return _decode_object(value)
    if not isinstance(value, list):
        return value
    if not value or isinstance(value[0], dict):
        return tuple(map(decode_component, value))
    return np.array(value)


def _decode_object(entries: dict[str, Any]) -> Any:
    """Return the component described by a JSON object. An absent key takes the default of its field."""
    if entries["kind"] not in _FORMAT_BY_KIND:
        raise InputError(f"it uses '{entries['kind']}', which this release does not know")
    kind, component_type, attribute_by_key = _FORMAT_BY_KIND[entries["kind"]]
    keys = entries.keys() - {"kind"}
    if unknown_keys := keys - attribute_by_key.keys():
        raise InputError(f"its '{kind}' has the key '{min(unknown_keys)}', which this release does not know")
    return component_type(**{attribute_by_key[key]: decode_component(entries[key]) for key in keys})
