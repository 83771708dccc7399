"""The reduced search space in which model selection is repeated for every label permutation."""

from dataclasses import replace

from decisionplane.model_selection.candidates.grids import CandidateGrid, EstimatorGrid, KernelGrid, LinearGrid
from decisionplane.model_selection.nested_cv import SearchSpace, run_nested_cv
from decisionplane.parallel.context import RunContext
from decisionplane.resampling.design import SampleDesign
from decisionplane.resampling.permutations import LabelPermutations
from decisionplane.solvers.kernel.grids import NARROW_GAMMA_FACTORS
from decisionplane.solvers.kernel.ridge_grid import RidgeGrid
from decisionplane.solvers.kernel.svm_grid import SVMGrid
from decisionplane.solvers.linear.centroid import CentroidSolver
from decisionplane.solvers.linear.penalty_path import PenaltyPathSolver
from decisionplane.solvers.linear.pls_batched import PLSSolver
from decisionplane.solvers.linear.ridge import RidgeSolver
from decisionplane.utils.arrays import Floats

# The range of the number of centres of the broad kernel.
_MIN_CENTRES = 40
_MAX_CENTRES = 80


def build_permutation_space(search_space: SearchSpace, row_count: int, is_default: bool) -> SearchSpace:
    """Return a version of `search_space` that is cheap enough to search for every permutation.

    The default search space keeps its regression methods, and kernel least squares replaces the kernel SVM: a broad
    kernel on every recipe, and a narrow one on autoscaled data. In any other search space, each iterative method keeps
    only a middle setting.
    """
    if not is_default:
        return SearchSpace([(recipe, list(map(_reduce_grid, grids))) for recipe, grids in search_space.entries])
    _, first_grids = search_space.entries[0]
    svm_grid = next(grid.solver_grid for grid in first_grids if isinstance(grid, KernelGrid))
    assert isinstance(svm_grid, SVMGrid)
    broad_grid, narrow_grid = _build_surrogate_grids(svm_grid, row_count)
    entries = [(recipe, [*filter(_is_regression, grids), broad_grid]) for recipe, grids in search_space.entries]
    autoscale_entries = [
        (recipe, grids) for recipe, grids in entries if recipe.name in {"autoscale", "impute+autoscale"}
    ]
    _, target_grids = autoscale_entries[0] if autoscale_entries else entries[0]
    target_grids.append(narrow_grid)
    return SearchSpace(entries)


def compute_permutation_scores(
    X: Floats,
    search_space: SearchSpace,
    design: SampleDesign,
    label_permutations: LabelPermutations,
    context: RunContext,
    stage: str,
) -> Floats:
    """Return the nested balanced accuracy with the true labels, then with each permutation, selecting anew for each."""
    result = run_nested_cv(
        X,
        search_space,
        design,
        label_permutations.labels,
        label_permutations.splits,
        context=context,
        stage=stage,
        is_nested=len(search_space.candidates) > 1,
    )
    return result.compute_nested_scores()[label_permutations.draw_indices]


def _build_surrogate_grids(svm_grid: SVMGrid, row_count: int) -> tuple[KernelGrid, KernelGrid]:
    """Return the broad and the narrow kernel least-squares grid that replace `svm_grid`."""
    max_rows = svm_grid.max_rows
    centre_count = min(max(row_count // 5, _MIN_CENTRES), _MAX_CENTRES)
    broad = RidgeGrid("rbf", gamma_factors=(1.0,), penalties=(1e-3,), max_rows=max_rows, max_centres=centre_count)
    narrow = replace(broad, gamma_factors=svm_grid.gamma_factors[-1:], max_centres=3 * centre_count // 2)
    if _has_narrow_kernel(svm_grid):
        # Where rows have near neighbours, the boundary can be highly curved, which needs more centres and less penalty.
        narrow = replace(narrow, penalties=(1e-5,), max_centres=max_rows // 5)
    return KernelGrid("kernel-least-squares", broad), KernelGrid("kernel-least-squares", narrow)


def _has_narrow_kernel(svm_grid: SVMGrid) -> bool:
    return svm_grid.gamma_factors[-1] in NARROW_GAMMA_FACTORS


def _is_regression(grid: CandidateGrid) -> bool:
    """Return whether `grid` is the nearest centroid, ridge regression, or PLS without the LDA assignment rule."""
    if not isinstance(grid, LinearGrid):
        return False
    if isinstance(grid.solver, PLSSolver):
        return grid.solver.assignment_rule != "lda"
    return isinstance(grid.solver, CentroidSolver | RidgeSolver)


def _reduce_grid(grid: CandidateGrid) -> CandidateGrid:
    """Return `grid` with only a middle setting if it is iterative or refitted, and otherwise unchanged.

    An SVM grid keeps the gamma factor 1 and, if it has one, its narrow kernel.
    """
    if len(grid.settings) == 1:
        return grid
    if isinstance(grid, KernelGrid) and isinstance(grid.solver_grid, SVMGrid):
        svm_grid = grid.solver_grid
        gamma_factors = (1.0, svm_grid.gamma_factors[-1]) if _has_narrow_kernel(svm_grid) else (1.0,)
        middle_C = svm_grid.C_values[(len(svm_grid.C_values) - 1) // 2]
        return replace(grid, solver_grid=replace(svm_grid, gamma_factors=gamma_factors, C_values=(middle_C,)))
    if isinstance(grid, EstimatorGrid):
        return grid.select_setting(grid.default_index)
    if isinstance(grid, LinearGrid) and isinstance(grid.solver, PenaltyPathSolver):
        return grid.select_setting((len(grid.settings) - 1) // 2)
    return grid
