"""Sentences on individual features: those that differ between the classes, and one that alone gives the accuracy."""

from decisionplane.studies.diagnostics.markers import MAX_FALSE_DISCOVERY_RATE, Markers
from decisionplane.studies.diagnostics.single_feature import find_dominant_feature
from decisionplane.studies.result import BaseStudyResult
from decisionplane.utils.formatting import format_count, format_list, format_percent

_MAX_LISTED_FEATURES = 15
_MAX_LISTED_REGIONS = 10


def describe_markers(result: BaseStudyResult, markers: Markers) -> str:
    """Return sentences with the number of significant features, and their names or their regions of the spectrum."""
    indices = markers.significant_indices
    criterion = f"between the classes at a false discovery rate of {100 * MAX_FALSE_DISCOVERY_RATE:.0f} %"
    if not len(indices):
        return f"No variable was found to differ {criterion}, so none is marked."
    verb = "differs" if len(indices) == 1 else "differ"
    finding = f"{len(indices):,} of {format_count(markers.tested_count, 'variable')} {verb} {criterion}"
    if result.data.axis is None or not result.model.schema.is_continuous:
        column_names = result.data.column_names
        names = format_list((column_names[index] for index in indices.tolist()), _MAX_LISTED_FEATURES)
        return f"{finding}: {names}."
    regions = markers.find_regions(result.data.axis).tolist()
    finding += f", in {format_count(len(regions), 'region')}"
    if len(regions) > _MAX_LISTED_REGIONS:
        return f"{finding}."
    spans = (f"{first:g}" if first == last else f"{first:g} to {last:g}" for first, last in regions)
    return f"{finding}: {', '.join(spans)}."


def describe_dominant_feature(result: BaseStudyResult) -> str:
    """Return sentences on a feature that alone gives nearly the whole accuracy, or "" if there is none."""
    feature = find_dominant_feature(result)
    if feature is None:
        return ""
    finding = (
        f"'{feature.name}' alone gives {format_percent(feature.balanced_accuracy)} on held-out samples, "
        f"against the model's {format_percent(result.balanced_accuracy)}"
    )
    if feature.runner_up is None:
        return (
            f"{finding}. Check that it is a measurement and not derived from the class; "
            "otherwise leave it out with `ignore`."
        )
    if result.model.schema.is_continuous:
        return (
            f"The point {finding}. Other points of the spectrum, such as '{feature.runner_up}', do about as well, "
            "as is usual when a whole band differs."
        )
    return (
        f"{finding}, and it is not the only one: '{feature.runner_up}' does about as well. That is usual for a strong "
        "difference, as long as both are measurements and not derived from the class."
    )
