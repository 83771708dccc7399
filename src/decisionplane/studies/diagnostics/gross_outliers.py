"""The warning about training rows that are gross outliers, such as spoiled scans."""

from collections.abc import Iterator

from decisionplane.studies.result import BaseStudyResult
from decisionplane.utils.formatting import format_list

_MAX_LISTED_ROWS = 12


def check_gross_outliers(result: BaseStudyResult) -> Iterator[str]:
    """Yield a warning that names the rows which were excluded from the fit of the applicability domain."""
    row_names = result.data.row_names[result.rejection.domain_distances.is_gross_outlier]
    if len(row_names):
        yield (
            f"Far from all other samples: {format_list(row_names, _MAX_LISTED_ROWS)}. The model's domain leaves such "
            "samples out, but the classifier was trained on them. Check for a failed measurement; if it is one, "
            "remove it and run the study again."
        )
