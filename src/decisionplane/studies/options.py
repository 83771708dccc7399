"""The options of a study."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from decisionplane.data.dataset import Dataset
from decisionplane.utils.parameters import check_integer

# The smallest count at which the permutation test can reach p = 0.05.
_MIN_PERMUTATION_COUNT = 19


@dataclass(frozen=True, eq=False, kw_only=True)
class StudyOptions:
    """The keywords of `decisionplane.study`, which documents them, and their defaults.

    The signature of `decisionplane.study` and the command that repeats a study are derived from these fields, in this
    order. `test` holds the external test set after it has been loaded.
    """

    groups: Any = None
    batches: Any = None
    order: Any = None
    covariate: Any = None
    method: Any = None
    target: Any = None
    recipe: str | Sequence[str] | None = None
    folds: Any = None
    repeats: int | None = None
    permutations: int | None = None
    max_error: float | None = None
    dead_zone: float | None = None
    priors: Any = None
    costs: Any = None
    test: Dataset | None = None
    seed: int = 0
    n_jobs: int | None = None
    progress: bool = True

    def __post_init__(self) -> None:
        if self.repeats is not None:
            check_integer("repeats", self.repeats, 1)
        if self.permutations is not None:
            check_integer("permutations", self.permutations, _MIN_PERMUTATION_COUNT)
        check_integer("seed", self.seed, 0)
