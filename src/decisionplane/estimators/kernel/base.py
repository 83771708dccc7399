"""Base classes of the kernel estimators: validation of the kernel parameters, the input and the solver limits."""

from typing import Any, NamedTuple

import numpy as np

from decisionplane.estimators.base import ValidatingEstimator
from decisionplane.exceptions import InputError
from decisionplane.model.kernels import KERNEL_NAMES, Kernel
from decisionplane.rejection.kernel_domain import sample_domain_rows
from decisionplane.solvers.kernel.features import fit_kernel
from decisionplane.utils.arrays import Floats, Ints, Matrix, is_sparse, to_dense
from decisionplane.utils.parameters import check_choice, check_integer, check_positive_number, is_number_between

_MAX_DENSE_CELLS = 50_000_000
_MAX_DEGREE = 50
# The accepted error of a precomputed matrix, such as one rounded for a file, relative to its largest diagonal entry.
_PRECOMPUTED_TOLERANCE = 1e-4
_PRECOMPUTED_SAMPLE_ROWS = 400
_DEFAULT_MAX_ITERATIONS = 50_000_000
_DEFAULT_MAX_ITERATIONS_PER_ROW = 250


class SolverLimits(NamedTuple):
    """The validated values of `tol`, `cache_size` and `max_iter`."""

    tolerance: float
    memory_bytes: float
    max_iterations: int


class KernelEstimator(ValidatingEstimator):
    """Base class of estimators with the parameters `kernel`, `degree` and `coef0`, which `KernelSVM` documents."""

    kernel: str
    degree: int
    coef0: float
    # The training rows from which `to_model` fits an applicability domain. None for a precomputed kernel.
    _domain_rows: Floats | None = None

    def _resolve_kernel_name(self) -> str:
        """Return the validated name of the kernel. "polynomial" is an alias of "poly"."""
        is_alias = isinstance(self.kernel, str) and self.kernel == "polynomial"
        name = "poly" if is_alias else self.kernel
        check_choice("kernel", name, *KERNEL_NAMES)
        return name

    def _fit_kernel(self, X: Floats, gamma: Any) -> Kernel:
        """Validate `gamma` and the other kernel parameters, and return the kernel fitted to `X`."""
        name = self._resolve_kernel_name()
        if isinstance(gamma, str):
            check_choice("gamma", gamma, "scale", "auto")
        else:
            check_positive_number("gamma", gamma)
        if name != "poly":
            return fit_kernel(name, X, gamma)
        if check_integer("degree", self.degree, 1) > _MAX_DEGREE:
            raise InputError(f"degree must be at most {_MAX_DEGREE}; got {self.degree!r}.", parameter="degree")
        if not is_number_between(self.coef0, 0, 1e50):
            raise InputError(f"coef0 must be in [0, 1e50] for kernel='poly'; got {self.coef0!r}.", parameter="coef0")
        return fit_kernel(name, X, gamma, self.degree, self.coef0)

    def _to_dense_training_matrix(
        self, X: Matrix, active_rows: Ints | slice = slice(None), input_row_count: int | None = None
    ) -> Floats:
        """Return `X` as a validated dense array, and keep a sample of its rows.

        `X` holds the `active_rows` of an input with `input_row_count` rows. A precomputed kernel matrix is restricted
        to the same columns.
        """
        if is_sparse(X) and X.shape[0] * X.shape[1] > _MAX_DENSE_CELLS:
            raise InputError(
                f"X is sparse with shape {X.shape}, and kernel estimators convert at most {_MAX_DENSE_CELLS:,} cells "
                "to a dense array. Use LinearSVM or fewer columns, or pass X.toarray() if memory allows.",
                parameter="X",
            )
        X_dense = to_dense(self._check_kernel_input(X))
        is_precomputed = self._resolve_kernel_name() == "precomputed"
        self._domain_rows = None if is_precomputed else sample_domain_rows(X_dense)
        if not is_precomputed:
            return X_dense
        row_count = input_row_count or len(X_dense)
        if X_dense.shape[1] != row_count:
            raise InputError(
                f"X must be a square matrix for kernel='precomputed'; got {row_count} x {X_dense.shape[1]}.",
                parameter="X",
            )
        K = X_dense[:, active_rows]
        _check_precomputed_matrix(K)
        return K

    def _check_kernel_input(self, X: Matrix) -> Matrix:
        """Return `X`, or raise InputError if it has negative values and the kernel is "minmax"."""
        if self._resolve_kernel_name() == "minmax" and X.min() < 0:
            # scikit-learn's estimator checks expect the first four words.
            raise InputError(
                f"Negative values in data: the MinMax kernel is for counts, but the minimum of X is {X.min():g}. "
                "Do not centre the counts.",
                parameter="X",
            )
        return X

    def _validate_predict_input(self, X: Any, **options: Any) -> Matrix:
        return self._check_kernel_input(super()._validate_predict_input(X, **options))

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        name = self.kernel if isinstance(self.kernel, str) else ""
        tags.input_tags.pairwise = name == "precomputed"
        tags.input_tags.positive_only = name == "minmax"
        tags.input_tags.sparse = True
        return tags


class DualKernelEstimator(KernelEstimator):
    """Base class of estimators that solve the SVM dual. `KernelSVM` documents `tol`, `cache_size` and `max_iter`."""

    tol: float
    cache_size: float
    max_iter: int | None

    def _resolve_solver_limits(self, row_count: int) -> SolverLimits:
        """Return the validated limits for a training set of `row_count` rows."""
        if self.max_iter in {None, -1}:
            max_iterations = max(_DEFAULT_MAX_ITERATIONS, _DEFAULT_MAX_ITERATIONS_PER_ROW * row_count)
        else:
            max_iterations = check_integer("max_iter", self.max_iter, 1)
        return SolverLimits(
            tolerance=check_positive_number("tol", self.tol),
            memory_bytes=check_positive_number("cache_size", self.cache_size) * 1e6,
            max_iterations=max_iterations,
        )

    def _format_convergence_hint(self, violation: float) -> str:
        """Return the detail of the ConvergenceWarning for a KKT violation of `violation`."""
        return f"the KKT violation is {violation:.1g}. Scale the columns, lower C, or raise max_iter."


def _check_precomputed_matrix(K: Floats) -> None:
    """Raise InputError unless `K` is symmetric and positive semidefinite, up to `_PRECOMPUTED_TOLERANCE`.

    Only a sample of the rows is checked, since checking all would take longer than the fit.
    """
    max_diagonal = np.abs(K.diagonal()).max()
    stride = 1 + len(K) // _PRECOMPUTED_SAMPLE_ROWS
    sample = K[::stride, ::stride].copy()
    if np.abs(sample - sample.T).max() > _PRECOMPUTED_TOLERANCE * max_diagonal:
        raise InputError(
            "X must be symmetric for kernel='precomputed'. Pass the kernel value of every pair of training rows.",
            parameter="X",
        )
    diagonal_shift = _PRECOMPUTED_TOLERANCE * np.sqrt(len(sample)) * max_diagonal + 1e-300
    try:
        np.linalg.cholesky(sample + np.eye(len(sample)) * diagonal_shift)
    except np.linalg.LinAlgError:
        raise InputError(
            "X must have no negative eigenvalues for kernel='precomputed'. Pass similarities, not distances.",
            parameter="X",
        ) from None
