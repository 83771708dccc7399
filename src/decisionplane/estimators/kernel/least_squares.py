"""The kernel least-squares classifier."""

from typing import Any, Self

from numpy.typing import ArrayLike
from sklearn.utils import check_random_state

from decisionplane.data.labels import encode_classes
from decisionplane.estimators.base import PriorsClassifier, check_value_magnitude
from decisionplane.estimators.kernel.base import KernelEstimator
from decisionplane.preprocessing.recipe import Stage
from decisionplane.solvers.kernel.features import KernelFeatures, sample_centre_indices
from decisionplane.solvers.kernel.least_squares import fit_kernel_least_squares
from decisionplane.solvers.linear.ridge import RidgeSolver
from decisionplane.utils.arrays import Floats, Ints, Labels
from decisionplane.utils.parameters import check_integer, check_positive_number


class KernelLeastSquares(PriorsClassifier, KernelEstimator):
    """Kernel ridge regression of class indicators, with an unpenalised intercept.

    This is `LeastSquaresPlane` in a kernel's feature space. Its factorisation does not depend on the labels, so
    `permutation_test` needs only one per fold.

    Parameters
    ----------
    alpha : float, default=1.0
        The ridge penalty. Must be positive.
    kernel : {"rbf", "laplacian", "poly", "linear", "tanimoto", "minmax", "precomputed"}, default="rbf"
        The kernel, as defined in `KernelSVM`.
    gamma : {"scale", "auto"} or float, default="scale"
        The positive coefficient of "rbf", "laplacian" and "poly". "auto" is 1 / n_features. "scale" also divides by
        `X.var()`, or by `X.std()` for "laplacian".
    degree : int, default=3
        The degree of "poly", from 1 to 50.
    coef0 : float, default=0.0
        The constant term of "poly", at least 0.
    priors : {"empirical", "equal"}, list or dict, default="empirical"
        The prior probabilities: the class frequencies, equal values, or a weight for each class.
    max_centres : int, default=2000
        The fit is exact for up to this many rows. With more, every row still enters the loss, but the kernel
        expansion uses a random sample of this many.
    random_state : int, RandomState instance or None, default=0
        The seed for sampling the centres.

    Attributes
    ----------
    centres_ : ndarray of shape (n_centres,)
        The indices of the training rows on which the kernel expansion is built.
    gamma_ : float
        The numeric value of `gamma`.
    classes_ : ndarray of shape (n_classes,)
        The sorted class labels.
    rule_ : KernelPredictor
        The fitted predictor, in the form that a model file stores.
    n_features_in_ : int
        The number of features seen during `fit`.
    feature_names_in_ : ndarray of shape (n_features_in_,)
        The feature names seen during `fit`. Defined only if they are all strings.
    """

    _accepts_sparse = True

    def __init__(
        self,
        alpha: float = 1.0,
        *,
        kernel: str = "rbf",
        gamma: float | str = "scale",
        degree: int = 3,
        coef0: float = 0.0,
        priors: Any = "empirical",
        max_centres: int = 2000,
        random_state: Any = 0,
    ) -> None:
        self.alpha = alpha
        self.kernel = kernel
        self.gamma = gamma
        self.degree = degree
        self.coef0 = coef0
        self.priors = priors
        self.max_centres = max_centres
        self.random_state = random_state

    def fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        """Fit the classifier. `X` is not scaled; use a pipeline for that.

        Parameters
        ----------
        X : {array-like, sparse matrix} of shape (n_samples, n_features)
            The training rows, or their Gram matrix (n_samples, n_samples) if `kernel="precomputed"`.
        y : array-like of shape (n_samples,)
            The class labels.

        Returns
        -------
        self : object
            The fitted estimator.
        """
        rows, targets = self._validate_training_set(X, y)
        check_value_magnitude("X", rows)
        classes, labels = encode_classes(targets)
        X_dense = self._to_dense_training_matrix(rows)
        kernel = self._fit_kernel(X_dense, self.gamma)
        penalty = check_positive_number("alpha", self.alpha)
        self.centres_ = self._sample_centres(len(X_dense))
        self.gamma_ = kernel.gamma
        self.rule_ = fit_kernel_least_squares(
            kernel,
            X_dense,
            labels,
            n_classes=len(classes),
            penalty=penalty,
            priors=self._resolve_priors(classes),
            centre_indices=self.centres_,
        )
        self.classes_ = classes
        return self

    def make_batched_solver(self, classes: Labels) -> RidgeSolver | None:
        """Return the solver that fits many label vectors at once, on the output of `make_batched_stages`.

        Parameters
        ----------
        classes : ndarray of shape (n_classes,)
            The sorted class labels.

        Returns
        -------
        solver : RidgeSolver or None
            None if `kernel="precomputed"`.
        """
        if self._resolve_kernel_name() == "precomputed":
            return None
        return RidgeSolver((check_positive_number("alpha", self.alpha),), self._resolve_priors(classes))

    def make_batched_stages(self) -> tuple[Stage, ...]:
        """Return the unsupervised stages that precede the batched solver.

        Returns
        -------
        stages : tuple of callable
            One stage, which fits the Nystroem feature map to the training rows.
        """

        def fit_feature_map(X: Floats) -> KernelFeatures:
            kernel = self._fit_kernel(self._check_kernel_input(X), self.gamma)
            return KernelFeatures.from_centres(kernel, X, self._sample_centres(len(X)))

        return (fit_feature_map,)

    def _sample_centres(self, row_count: int) -> Ints:
        """Return the sorted indices of up to `max_centres` of `row_count` rows."""
        max_centres = check_integer("max_centres", self.max_centres, 1)
        return sample_centre_indices(row_count, max_centres, check_random_state(self.random_state))
