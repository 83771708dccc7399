"""The methods that a study can use, and the settings that it tries for each.

Classes have equal weight in every method that supports class weights or priors. To keep start-up fast, this module
does not import scikit-learn.
"""

from dataclasses import replace
from typing import Any

from decisionplane.model_selection.method import MethodSpec, SecondarySetting, TuningSpec
from decisionplane.solvers.kernel.ridge_grid import RidgeGrid
from decisionplane.solvers.kernel.svm_grid import SVMGrid
from decisionplane.solvers.linear.batched import BatchedPlaneSolver
from decisionplane.solvers.linear.centroid import CentroidSolver
from decisionplane.solvers.linear.discriminant import DiscriminantSolver
from decisionplane.solvers.linear.penalty_path import PenaltyPathSolver
from decisionplane.solvers.linear.pls_batched import PLSSolver
from decisionplane.solvers.linear.ridge import RidgeSolver

_BALANCED: dict[str, Any] = {"class_weight": "balanced"}
_FRACTION_GRID = (0.0, 0.25, 0.5, 0.75, 1.0)
_ASSIGNMENT_RULE = SecondarySetting(
    "rule", "the assignment rule, argmax or lda", "argmax", lambda value: value in {"argmax", "lda"}
)
_GAMMA_FACTOR = SecondarySetting("gamma_factor", "the gamma factor, above 0", 1.0, lambda value: 1e-100 < value < 1e100)
_KERNEL = SecondarySetting("kernel", "the kernel, rbf or laplacian", "rbf", lambda value: value in {"rbf", "laplacian"})
_POOLING = SecondarySetting("pooling", "the pooling, from 0 to 1", 0.0, lambda value: 0 <= value <= 1)


def _make_linear_method(
    name: str, title: str, estimator_name: str, tuning: TuningSpec | None = None, **parameters: Any
) -> MethodSpec:
    """Return a non-default linear method, whose estimator is refitted with these fixed `parameters`."""
    return MethodSpec(name, title, estimator_name, tuning=tuning, parameters=parameters)


def _make_nonlinear_method(
    name: str, title: str, estimator_name: str, tuning: TuningSpec | None = None, **parameters: Any
) -> MethodSpec:
    """Return a non-default non-linear method, whose estimator is refitted with these fixed `parameters`."""
    return replace(_make_linear_method(name, title, estimator_name, tuning, **parameters), is_nonlinear=True)


def _make_fraction_tuning(description: str, parameter_name: str, default_index: int | None = None) -> TuningSpec:
    """Return the specification of a hyperparameter in [0, 1]."""
    return TuningSpec(
        description=f"{description}, from 0 to 1",
        grid=_FRACTION_GRID,
        is_valid=lambda value: 0 <= value <= 1,
        parameter_name=parameter_name,
        default_index=default_index,
    )


def _make_positive_tuning(description: str, grid: tuple[float, ...], parameter_name: str = "") -> TuningSpec:
    """Return the specification of a positive real hyperparameter."""
    return TuningSpec(f"{description}, above 0", grid, lambda value: 1e-100 < value < 1e100, parameter_name)


def _make_count_tuning(
    description: str, grid: tuple[int, ...], parameter_name: str, max_value: int = 200
) -> TuningSpec:
    """Return the specification of an integer hyperparameter from 1 to `max_value`."""
    return TuningSpec(
        description=f"{description}, from 1 to {max_value}",
        grid=grid,
        is_valid=lambda value: value in range(1, max_value + 1),
        parameter_name=parameter_name,
    )


def _make_pls_solvers(grid: tuple[float, ...]) -> list[BatchedPlaneSolver]:
    """Return PLS solvers for the component counts in `grid`, one for each of the assignment rules argmax and LDA."""
    component_counts = tuple(map(int, grid))
    return [PLSSolver(component_counts, "argmax", "equal"), PLSSolver(component_counts, "lda", "equal")]


_METHODS = (
    MethodSpec(
        "centroid",
        "nearest centroid",
        "CentroidClassifier",
        make_linear_solvers=lambda _: [CentroidSolver("equal")],
        is_default=True,
    ),
    MethodSpec(
        "plsda",
        "PLS-DA",
        "PLSDA",
        make_linear_solvers=_make_pls_solvers,
        tuning=TuningSpec(
            "the number of components, 1 or more",
            (1, 2, 3, 4, 6, 8, 11, 15, 20),
            lambda value: value >= 1 and value.is_integer(),
        ),
        secondary_settings=(_ASSIGNMENT_RULE,),
        is_default=True,
    ),
    MethodSpec(
        "oplsda",
        "OPLS-DA",
        "OPLSDA",
        # With r orthogonal components, OPLS-DA predicts exactly as PLS-DA does with r + 1.
        make_linear_solvers=lambda grid: _make_pls_solvers(tuple(count + 1 for count in grid)),
        tuning=TuningSpec(
            "the number of orthogonal components, 0 or more",
            (0, 1, 2, 3, 5, 7, 10),
            lambda value: value >= 0 and value.is_integer(),
        ),
        secondary_settings=(_ASSIGNMENT_RULE,),
        is_binary_only=True,
    ),
    MethodSpec(
        "lda",
        "shrinkage LDA",
        "FisherLDA",
        make_linear_solvers=lambda grid: [DiscriminantSolver(grid, "equal", debias=True)],
        tuning=TuningSpec(
            "the shrinkage, above 0 and at most 1",
            (0.9, 0.6, 0.3, 0.1, 0.03, 0.01, 1e-3, 1e-4, 1e-5),
            lambda value: 0 < value <= 1,
        ),
        is_default=True,
    ),
    MethodSpec(
        "least-squares",
        "ridge least squares",
        "LeastSquaresPlane",
        make_linear_solvers=lambda grid: [RidgeSolver(grid, "equal", is_relative_penalty=True)],
        tuning=TuningSpec(
            "the penalty as a fraction of the total sum of squares, 0 or more",
            (0.1, 0.03, 0.01, 1e-3, 1e-4, 1e-5, 1e-6, 1e-8),
            lambda value: 0 <= value < float("inf"),
        ),
        is_default=True,
    ),
    MethodSpec(
        "linear-svm",
        "linear SVM",
        "LinearSVM",
        make_linear_solvers=lambda grid: [PenaltyPathSolver("squared_hinge", grid)],
        tuning=_make_positive_tuning("the penalty as a fraction of the total variance", (0.1, 0.01, 1e-3, 1e-4)),
        is_default=True,
    ),
    MethodSpec(
        "logistic",
        "logistic regression",
        "LogisticPlane",
        make_linear_solvers=lambda grid: [PenaltyPathSolver("logistic", grid)],
        tuning=_make_positive_tuning("the penalty as a fraction of the total variance", (0.01, 1e-3, 1e-4, 1e-5)),
        is_default=True,
    ),
    MethodSpec(
        "kernel-svm",
        "kernel SVM",
        "KernelSVM",
        tuning=_make_positive_tuning("C", (0.3, 1.0, 3.0, 10.0, 100.0)),
        secondary_settings=(_GAMMA_FACTOR, _KERNEL),
        make_kernel_solvers=lambda C_values, gamma_factors, max_rows: [
            SVMGrid("rbf", gamma_factors, C_values, max_rows),
            SVMGrid("laplacian", (0.25, 1.0), C_values, max_rows),
        ],
        is_default=True,
    ),
    MethodSpec(
        "kernel-least-squares",
        "kernel least squares",
        "KernelLeastSquares",
        tuning=_make_positive_tuning("the penalty as a fraction of the number of rows", (1e-2, 1e-3, 1e-4, 1e-5)),
        secondary_settings=(_GAMMA_FACTOR,),
        make_kernel_solvers=lambda penalties, gamma_factors, max_rows: [
            RidgeGrid("rbf", gamma_factors, penalties, max_rows, max_centres=500)
        ],
    ),
    _make_nonlinear_method(
        "nppc",
        "nonparallel proximal planes",
        "NPPC",
        _make_positive_tuning("c2", (0.01, 0.1, 1.0, 10.0), "c2"),
        **_BALANCED,
    ),
    _make_nonlinear_method(
        "kernel-nppc",
        "nonparallel proximal planes, RBF kernel",
        "NPPC",
        _make_positive_tuning("the penalty", (1.0, 0.01, 1e-4), "alpha"),
        kernel="rbf",
        max_centres=200,
        **_BALANCED,
    ),
    _make_linear_method(
        "hinge-svm",
        "linear SVM, hinge loss",
        "LinearSVM",
        _make_positive_tuning("C", (0.01, 0.1, 1.0, 10.0), "C"),
        **_BALANCED,
    ),
    replace(
        _make_linear_method("firth", "Firth's logistic regression", "LogisticPlane", penalty="firth", **_BALANCED),
        recipe_requirement="more rows than features",
    ),
    _make_linear_method("lp", "robust linear program", "LinearProgramClassifier"),
    _make_linear_method("smith-lp", "Smith's linear program", "LinearProgramClassifier", formulation="smith"),
    _make_linear_method(
        "sparse-lp",
        "sparse linear program",
        "LinearProgramClassifier",
        _make_positive_tuning("the L1 penalty", (0.3, 0.1, 0.03, 0.01), "alpha"),
    ),
    _make_linear_method(
        "ho-kashyap",
        "Ho-Kashyap plane",
        "HoKashyap",
        _make_count_tuning("the maximum number of iterations", (3, 20, 200), "max_iter"),
        **_BALANCED,
    ),
    _make_nonlinear_method(
        "msm",
        "multisurface method",
        "MultisurfaceClassifier",
        _make_count_tuning("the maximum number of stages", (2, 5, 20), "max_stages"),
        direction="robust",
        **_BALANCED,
    ),
    _make_nonlinear_method(
        "plane-tree",
        "tree of planes",
        "PlaneTree",
        _make_count_tuning("the depth", (1, 2, 3, 4, 6), "max_depth"),
        **_BALANCED,
    ),
    _make_nonlinear_method("bilinear", "wedge of two planes", "BilinearClassifier", n_starts=2, **_BALANCED),
    _make_linear_method(
        "learning-machine",
        "learning machine",
        "LearningMachine",
        _make_count_tuning("the maximum number of epochs", (3, 20, 100), "max_epochs", max_value=10_000),
        **_BALANCED,
    ),
    _make_linear_method(
        "thick-plane", "learning machine of maximised thickness", "LearningMachine", thickness="max", max_epochs=30
    ),
    _make_nonlinear_method(
        "piecewise-linear",
        "piecewise-linear machine",
        "PiecewiseLinearMachine",
        _make_count_tuning("the planes per class", (1, 2, 3, 5), "n_prototypes"),
        max_epochs=30,
        **_BALANCED,
    ),
    _make_nonlinear_method(
        "minimum-distance",
        "nearest prototype",
        "PiecewiseLinearMachine",
        _make_count_tuning("the prototypes per class", (1, 2, 3, 5, 8), "n_prototypes"),
        max_epochs=0,
    ),
    _make_nonlinear_method(
        "committee",
        "committee machine",
        "CommitteeMachine",
        TuningSpec(
            "the number of members, odd and below 100", (3, 7), lambda value: value in range(1, 100, 2), "n_members"
        ),
        n_starts=2,
        max_epochs=50,
        **_BALANCED,
    ),
    _make_nonlinear_method(
        "rosenblatt",
        "Rosenblatt's perceptron",
        "RosenblattPerceptron",
        _make_count_tuning("the association units", (50, 200, 800), "n_units", max_value=10_000),
        max_epochs=30,
        **_BALANCED,
    ),
    _make_nonlinear_method(
        "threshold-network",
        "threshold network",
        "ThresholdNetwork",
        _make_count_tuning("the depth", (1, 2, 3, 4, 6), "max_depth"),
        **_BALANCED,
    ),
    _make_nonlinear_method(
        "minimal-network",
        "minimal neural network",
        "MinimalNeuralNetwork",
        _make_count_tuning("the maximum number of planes", (1, 2, 3), "max_planes", max_value=8),
        **_BALANCED,
    ),
    _make_nonlinear_method(
        "fures",
        "tree of fuzzy planes",
        "MinimalNeuralNetwork",
        _make_count_tuning("the depth", (1, 2, 4), "max_planes", max_value=8),
        tree=True,
        **_BALANCED,
    ),
    _make_nonlinear_method(
        "rbf-network",
        "RBF network",
        "RBFNetwork",
        _make_count_tuning("the centres per class", (1, 2, 5, 10, 20), "n_centres"),
        alpha=1e-3,
        priors="equal",
    ),
    _make_nonlinear_method(
        "annealed",
        "annealed planes",
        "AnnealedClassifier",
        _make_count_tuning("the planes per class", (1, 2, 3), "n_units"),
        cooling=0.6,
        max_steps=20,
        **_BALANCED,
    ),
    replace(
        _make_nonlinear_method(
            "rda",
            "regularised discriminant analysis",
            "GaussianBayes",
            _make_fraction_tuning("the shrinkage", "shrinkage"),
            priors="equal",
        ),
        extra_parameter_grid={"pooling": _FRACTION_GRID},
        secondary_settings=(_POOLING,),
    ),
    replace(
        _make_nonlinear_method("qda", "quadratic discriminant analysis", "GaussianBayes", priors="equal"),
        recipe_requirement="more rows than features in each class",
    ),
    _make_linear_method(
        "stepwise-lda",
        "stepwise LDA",
        "StepwiseLDA",
        _make_count_tuning("the maximum number of features", (1, 2, 3, 5, 8, 12, 20), "max_features"),
        priors="equal",
    ),
    replace(
        _make_nonlinear_method(
            "simca", "SIMCA", "SIMCA", _make_count_tuning("the number of components", (1, 2, 3, 5, 8), "n_components")
        ),
        recipe_requirement="every recipe",
        one_class_parameters={},
    ),
    replace(
        _make_nonlinear_method(
            "caiman",
            "CAIMAN",
            "CAIMAN",
            _make_fraction_tuning("the weight of the hyper-leverage", "alpha", default_index=0),
        ),
        recipe_requirement="more rows than features in each class",
        one_class_parameters={"mode": "asymmetric", "alpha": 0.0},
    ),
    _make_nonlinear_method(
        "knn",
        "nearest neighbours",
        "NearestNeighbours",
        _make_count_tuning("the number of neighbours", (15, 9, 5, 3, 1), "n_neighbors"),
        **_BALANCED,
    ),
    _make_nonlinear_method(
        "cart", "CART", "CART", _make_count_tuning("the depth", (1, 2, 3, 5, 8), "max_depth"), **_BALANCED
    ),
    _make_nonlinear_method(
        "mlp",
        "multilayer perceptron",
        "MultilayerPerceptron",
        _make_positive_tuning("the penalty", (10.0, 1.0, 0.1), "alpha"),
        max_iter=100,
        **_BALANCED,
    ),
)
# With 999 permutations, these methods would take about a minute on 200 samples.
_SLOW_METHOD_NAMES = {"minimal-network", "fures", "annealed", "simca", "caiman", "mlp"}
METHODS = tuple(replace(method, is_slow=method.name in _SLOW_METHOD_NAMES) for method in _METHODS)
