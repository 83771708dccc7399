"""The analysis of the linear separability of all the samples of a study."""

from dataclasses import replace

from decisionplane.data.dataset import Dataset
from decisionplane.numerics.reparametrization import MAX_FACTORISATION_SIZE
from decisionplane.preprocessing.fitting import impute_missing
from decisionplane.separability.result import SeparabilityAnalysis, analyse_separability
from decisionplane.utils.arrays import Ints, Labels

# The analysis is secondary in a study, so its work budget is smaller than that of the separable command.
_BASE_BUDGET_SECONDS = 20.0
_BASE_SECONDS_PER_ANALYSIS = 1.0
# The budget grows with the table, because the rest of a larger study also takes longer.
_SECONDS_PER_ROW_AND_CLASS = 2e-5


def analyse_study_separability(
    data: Dataset, classes: Labels, labels: Ints, groups: Ints
) -> SeparabilityAnalysis | None:
    """Return the separability of `data` after imputing its missing values, or None if the table is too large."""
    if min(data.X.shape) > MAX_FACTORISATION_SIZE:
        return None
    X = impute_missing(data.X_with_censoring)
    imputed_data = replace(data, X=X, groups=groups)
    seconds_per_analysis = _BASE_SECONDS_PER_ANALYSIS + _SECONDS_PER_ROW_AND_CLASS * len(X) * len(classes)
    return analyse_separability(
        imputed_data, classes, labels, _BASE_BUDGET_SECONDS + seconds_per_analysis, seconds_per_analysis
    )
