"""Studies with reduced resampling, for tests that do not need the default counts."""

import decisionplane as dp

# The smallest count at which the permutation test can reach p = 0.05.
MIN_PERMUTATION_COUNT = 19


def run_quick_study(*data, permutations=MIN_PERMUTATION_COUNT, **options):
    """Return the result of `dp.study` with few permutations and the default number of repeats."""
    return dp.study(*data, permutations=permutations, **options)


def run_single_repeat_study(*data, repeats=1, **options):
    """Return the result of `dp.study` with few permutations and one repeat of the cross-validation."""
    return run_quick_study(*data, repeats=repeats, **options)
