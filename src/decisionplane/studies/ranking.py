"""Selection of the ensemble members, and ranking of candidates and methods, from nested cross-validation scores."""

from typing import Any, NamedTuple

import numpy as np

from decisionplane.model_selection.blending import limit_ensemble_size
from decisionplane.model_selection.nested_cv import NestedCVResult, SearchSpace
from decisionplane.model_selection.registry import METHODS
from decisionplane.model_selection.selection import CVScores


class RankedCandidate(NamedTuple):
    """The scores of one candidate on the outer folds. They select the model, so they are optimistically biased.

    Attributes
    ----------
    recipe : str
        The name of the preprocessing recipe.
    method : str
        The name of the method.
    setting : dict
        The hyperparameters of the method.
    loss : float
        The smoothed error by which candidates are ranked.
    balanced_accuracy : float
        The balanced accuracy.
    times_chosen : int
        The number of outer folds, over all repeats, whose inner loop selected this candidate.
    in_model : bool
        Whether the candidate is a member of the final model.
    """

    recipe: str
    method: str
    setting: dict[str, Any]
    loss: float
    balanced_accuracy: float
    times_chosen: int
    in_model: bool

    @property
    def description(self) -> str:
        """The title of the method, followed by its setting in parentheses."""
        title = get_method_title(self.method)
        if not self.setting:
            return title
        details = [_describe_hyperparameter(self.method, name, value) for name, value in self.setting.items()]
        return f"{title} ({', '.join(details)})"

    @property
    def is_pls(self) -> bool:
        """Whether the method is PLS-DA or OPLS-DA."""
        return self.method in {"plsda", "oplsda"}


def get_method_title(method_name: str) -> str:
    """Return the display title of a registered method, or `method_name` if it is not registered."""
    return next((method.title for method in METHODS if method.name == method_name), method_name)


def _describe_hyperparameter(method_name: str, name: str, value: Any) -> str:
    """Return one hyperparameter as the report shows it, such as "3 components"."""
    if name == "n_components" and method_name == "oplsda":
        return f"1 predictive and {value - 1} orthogonal"
    if name == "n_components":
        return f"{value} component{'' if value == 1 else 's'}"
    if name == "kernel":
        return "RBF" if value == "rbf" else str(value).capitalize()
    if name == "gamma_factor":
        return f"gamma factor {value:g}"
    if name == "rule":
        return "LDA on the scores" if value == "lda" else "largest response"
    return f"{name} {value:g}" if isinstance(value, float) else f"{name} {value}"


def select_ensemble_members(
    search_space: SearchSpace, cv_scores: CVScores, row_count: int, allow_averaging: bool
) -> list[int]:
    """Return the indices of the candidates to average, the best first; only the best unless `allow_averaging`."""
    if not allow_averaging:
        return [int(cv_scores.selected_indices)]
    eligible_indices = cv_scores.select_within_tolerance()
    effective_sample_size = float(cv_scores.effective_sample_sizes)
    return limit_ensemble_size(search_space.candidates, eligible_indices, row_count, effective_sample_size)


def rank_candidates(
    search_space: SearchSpace, cv_result: NestedCVResult, member_indices: list[int]
) -> list[RankedCandidate]:
    """Return every candidate with its outer scores: the first ensemble member, then the others by increasing loss."""
    candidates = search_space.candidates
    losses = cv_result.outer_cv_scores.losses
    errors = cv_result.outer_cv_scores.errors
    selection_counts = np.bincount(cv_result.inner_cv_scores.selected_indices.ravel(), minlength=len(candidates))
    order = sorted(range(len(candidates)), key=lambda index: (index != member_indices[0], losses[index]))
    return [
        RankedCandidate(
            recipe=candidates[index].recipe.name,
            method=candidates[index].grid.name,
            setting=candidates[index].grid.settings[0],
            loss=float(losses[index]),
            balanced_accuracy=float(1 - errors[index]),
            times_chosen=int(selection_counts[index]),
            in_model=index in member_indices,
        )
        for index in order
    ]


def compute_method_scores(search_space: SearchSpace, cv_result: NestedCVResult) -> dict[str, float]:
    """Return the nested balanced accuracy of each method, the best first.

    The recipe and setting of each method are selected in the inner loop.
    """
    method_names = np.array([candidate.grid.name for candidate in search_space.candidates])
    scores = {
        name: float(cv_result.compute_nested_scores(method_names == name).mean())
        for name in dict.fromkeys(method_names.tolist())
    }
    return dict(sorted(scores.items(), key=lambda item: -item[1]))


def compute_linear_and_kernel_scores(cv_result: NestedCVResult) -> tuple[float | None, float | None]:
    """Return the nested balanced accuracies of the linear candidates alone and of the nonlinear candidates alone.

    Return (None, None) unless the study had candidates of both kinds.
    """
    is_nonlinear = cv_result.inner_cv_scores.is_nonlinear
    if is_nonlinear.all() or not is_nonlinear.any():
        return None, None
    linear_score = float(cv_result.compute_nested_scores(~is_nonlinear).mean())
    kernel_score = float(cv_result.compute_nested_scores(is_nonlinear).mean())
    return linear_score, kernel_score
