"""The preprocessing transforms as scikit-learn transformers. A model file can store each of them."""

from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import ClassNamePrefixFeaturesOutMixin, OneToOneFeatureMixin, TransformerMixin

from decisionplane.data.axis import parse_axis, parse_axis_position
from decisionplane.estimators.base import ValidatingEstimator
from decisionplane.exceptions import InputError
from decisionplane.model.transforms import StandardNormalVariate, TotalSum, Transform
from decisionplane.preprocessing import fitting
from decisionplane.utils.arrays import Floats, Labels
from decisionplane.utils.parameters import check_choice, check_integer


class BaseTransformer(TransformerMixin, ValidatingEstimator):
    """Base class of unsupervised transformers. A subclass implements `_fit_stage`, whose result is `step_`."""

    def fit(self, X: ArrayLike, y: object = None) -> Self:
        """Fit the transformer.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features)
            The training samples.
        y : object, default=None
            Ignored.

        Returns
        -------
        self : object
            The fitted transformer.
        """
        samples = self._validate_fit_input(X, ensure_all_finite=self._finiteness_policy)
        self.step_ = self._fit_stage(samples)
        return self

    def transform(self, X: ArrayLike) -> Floats:
        """Transform each row of `X`, independently of the other rows.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features)
            The samples.

        Returns
        -------
        transformed : ndarray of shape (n_samples, n_features_out)
            The transformed samples.
        """
        samples = self._validate_predict_input(X, ensure_all_finite=self._finiteness_policy)
        return self.step_.transform(samples)

    def _fit_stage(self, X: Floats) -> Transform:
        """Return the transform fitted to the validated rows `X`."""
        raise NotImplementedError

    @property
    def _finiteness_policy(self) -> bool | str:
        """The value of scikit-learn's `ensure_all_finite` option."""
        return "allow-nan" if self.__sklearn_tags__().input_tags.allow_nan else True


class Centre(OneToOneFeatureMixin, BaseTransformer):
    """Subtract each column's training mean.

    Attributes
    ----------
    step_ : Scaling
        The fitted transform, which holds the means.
    n_features_in_ : int
        The number of features seen during `fit`.
    feature_names_in_ : ndarray of shape (n_features_in_,)
        The feature names seen during `fit`. Defined only if `X` has column names that are all strings.
    """

    _fit_stage = staticmethod(fitting.fit_centre)


class Autoscale(OneToOneFeatureMixin, BaseTransformer):
    """Centre each column, and divide it by its standard deviation.

    The standard deviation is computed with divisor n_samples - 1. A constant column becomes zeros.

    Attributes
    ----------
    step_ : Scaling
        The fitted transform, which holds the centre and scale of each column.
    n_features_in_ : int
        The number of features seen during `fit`.
    feature_names_in_ : ndarray of shape (n_features_in_,)
        The feature names seen during `fit`. Defined only if `X` has column names that are all strings.
    """

    _fit_stage = staticmethod(fitting.fit_autoscale)


class Pareto(OneToOneFeatureMixin, BaseTransformer):
    """Centre each column, and divide it by the square root of its standard deviation.

    Attributes
    ----------
    step_ : Scaling
        The fitted transform, which holds the centre and scale of each column.
    n_features_in_ : int
        The number of features seen during `fit`.
    feature_names_in_ : ndarray of shape (n_features_in_,)
        The feature names seen during `fit`. Defined only if `X` has column names that are all strings.
    """

    _fit_stage = staticmethod(fitting.fit_pareto)


class LogScale(OneToOneFeatureMixin, BaseTransformer):
    """Compute asinh(x / knee), a logarithm that is also defined for zero and negative values.

    A column's knee is half its smallest positive training value, or its mean absolute value if it has negative ones.

    Attributes
    ----------
    step_ : LogTransform
        The fitted transform, which holds the knee of each column.
    n_features_in_ : int
        The number of features seen during `fit`.
    feature_names_in_ : ndarray of shape (n_features_in_,)
        The feature names seen during `fit`. Defined only if `X` has column names that are all strings.
    """

    _fit_stage = staticmethod(fitting.fit_log)


class RankScale(OneToOneFeatureMixin, BaseTransformer):
    """Replace each value by its rank among the column's training values, scaled to [0, 1].

    Attributes
    ----------
    step_ : RankTransform
        The fitted transform, which holds the quantiles of each column.
    n_features_in_ : int
        The number of features seen during `fit`.
    feature_names_in_ : ndarray of shape (n_features_in_,)
        The feature names seen during `fit`. Defined only if `X` has column names that are all strings.
    """

    _fit_stage = staticmethod(fitting.fit_rank)


class MSC(OneToOneFeatureMixin, BaseTransformer):
    """Multiplicative scatter correction against the mean training spectrum.

    Attributes
    ----------
    step_ : ScatterCorrection
        The fitted transform, which holds the reference spectrum.
    n_features_in_ : int
        The number of features seen during `fit`.
    feature_names_in_ : ndarray of shape (n_features_in_,)
        The feature names seen during `fit`. Defined only if `X` has column names that are all strings.
    """

    _fit_stage = staticmethod(fitting.fit_msc)


class PQN(OneToOneFeatureMixin, BaseTransformer):
    """Probabilistic quotient normalisation against the column medians of the training rows.

    Attributes
    ----------
    step_ : ProbabilisticQuotient
        The fitted transform, which holds the reference row.
    n_features_in_ : int
        The number of features seen during `fit`.
    feature_names_in_ : ndarray of shape (n_features_in_,)
        The feature names seen during `fit`. Defined only if `X` has column names that are all strings.
    """

    _fit_stage = staticmethod(fitting.fit_pqn)


class Impute(OneToOneFeatureMixin, BaseTransformer):
    """Replace missing values (NaN) by each column's training median, or by a low value if they are below detection.

    Parameters
    ----------
    strategy : {"auto", "median"}, default="auto"
        "auto" decides for each column, from the training rows and without the labels, whether NaN means "below
        detection". If so, it stands for a fifth or a half of the column's minimum, or in a table of logarithms for
        the minimum. "median" always uses the median.

    Attributes
    ----------
    step_ : Imputation
        The fitted transform, whose `fill_values` are the substitutes.
    n_features_in_ : int
        The number of features seen during `fit`.
    feature_names_in_ : ndarray of shape (n_features_in_,)
        The feature names seen during `fit`. Defined only if `X` has column names that are all strings.
    """

    def __init__(self, strategy: str = "auto") -> None:
        self.strategy = strategy

    def _fit_stage(self, X: Floats) -> Transform:
        check_choice("strategy", self.strategy, "auto", "median")
        return fitting.fit_imputation(X) if self.strategy == "auto" else fitting.fit_median_imputation(X)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags


class SNV(OneToOneFeatureMixin, BaseTransformer):
    """Standard normal variate: scale each row to mean 0 and standard deviation 1.

    The standard deviation is computed with divisor n_features - 1.

    Attributes
    ----------
    step_ : StandardNormalVariate
        The transform, which has no fitted state.
    n_features_in_ : int
        The number of features seen during `fit`.
    feature_names_in_ : ndarray of shape (n_features_in_,)
        The feature names seen during `fit`. Defined only if `X` has column names that are all strings.
    """

    def _fit_stage(self, X: Floats) -> Transform:
        return StandardNormalVariate()


class SumNormalise(OneToOneFeatureMixin, BaseTransformer):
    """Divide each row by the sum of its absolute values.

    Attributes
    ----------
    step_ : TotalSum
        The transform, which has no fitted state.
    n_features_in_ : int
        The number of features seen during `fit`.
    feature_names_in_ : ndarray of shape (n_features_in_,)
        The feature names seen during `fit`. Defined only if `X` has column names that are all strings.
    """

    def _fit_stage(self, X: Floats) -> Transform:
        return TotalSum()


class SavitzkyGolay(OneToOneFeatureMixin, BaseTransformer):
    """Smooth or differentiate each row with a Savitzky-Golay filter.

    Each window is fitted on the true positions of its columns, and none spans a gap in the axis. A segment that is
    shorter than `window` is one window. Without an axis, the columns are taken to be evenly spaced and in order.

    Parameters
    ----------
    window : int, default=11
        The number of columns in each local fit. It must be odd, and at most n_features.
    order : int, default=2
        The degree of the polynomial. It must be less than `window`.
    derivative : int, default=0
        The order of the derivative, per column step; 0 smooths. It must be at most `order`. On an uneven axis, the
        step is the mean one of the longest segment.
    axis : array-like of shape (n_features,), default=None
        The position of each column. If None, the positions are parsed from the column names of a data frame. An
        earlier step of a pipeline drops those names, unless the pipeline has `set_output(transform="pandas")`.

    Attributes
    ----------
    step_ : SavitzkyGolayFilter
        The filter.
    n_features_in_ : int
        The number of features seen during `fit`.
    feature_names_in_ : ndarray of shape (n_features_in_,)
        The feature names seen during `fit`. Defined only if `X` has column names that are all strings.
    """

    def __init__(self, window: int = 11, order: int = 2, derivative: int = 0, *, axis: Any = None) -> None:
        self.window = window
        self.order = order
        self.derivative = derivative
        self.axis = axis

    def _fit_stage(self, X: Floats) -> Transform:
        window = check_integer("window", self.window, 0)
        order = check_integer("order", self.order, 0)
        derivative = check_integer("derivative", self.derivative, 0)
        return fitting.build_savitzky_golay(window, order, derivative, X.shape[1], self._resolve_axis(X.shape[1]))

    def _resolve_axis(self, feature_count: int) -> Floats | None:
        """Return the validated `axis`, or else the axis in the column names, or None if there is neither."""
        if self.axis is None:
            return parse_axis(self._column_names or ())
        axis = np.array(self.axis, dtype=float)
        distinct_count = len(np.unique(axis[np.isfinite(axis)]))
        if axis.shape != (feature_count,) or distinct_count < feature_count:
            raise InputError(
                f"axis must give a distinct, finite number for each of the {feature_count} columns; "
                f"got shape {axis.shape}, with {distinct_count} such numbers.",
                parameter="axis",
            )
        return axis


class AxisRange(BaseTransformer):
    """Select the columns whose axis position lies between `low` and `high`, inclusive.

    Parameters
    ----------
    low : float, default=None
        The lower limit. None means minus infinity.
    high : float, default=None
        The upper limit. None means infinity. The two limits may be passed in either order.
    axis : array-like of shape (n_features,), default=None
        The position of each column. If None, the positions are parsed from the column names of a data frame, or are
        the column indices of an array.

    Attributes
    ----------
    indices_ : ndarray of shape (n_features_out,)
        The indices of the selected columns.
    step_ : ColumnSelection
        The fitted transform.
    n_features_in_ : int
        The number of features seen during `fit`.
    feature_names_in_ : ndarray of shape (n_features_in_,)
        The feature names seen during `fit`. Defined only if `X` has column names that are all strings.
    """

    def __init__(self, low: float | None = None, high: float | None = None, *, axis: Any = None) -> None:
        self.low = low
        self.high = high
        self.axis = axis

    def _fit_stage(self, X: Floats) -> Transform:
        axis = self._resolve_axis(X.shape[1])
        low = -np.inf if self.low is None else self.low
        high = np.inf if self.high is None else self.high
        if np.isinf([low, high]).all():
            # Without a finite limit, the columns need no positions.
            axis = np.nan_to_num(axis)
        if axis.shape != X.shape[1:] or np.isnan(axis).any():
            raise InputError(
                f"axis, or else the column names, must give a number for each of the {X.shape[1]} columns; "
                f"got shape {axis.shape}, of which {np.isnan(axis).sum()} are not numbers.",
                parameter="axis",
            )
        selection = fitting.select_axis_range(axis, low, high)
        self.indices_ = selection.indices
        return selection

    def _resolve_axis(self, feature_count: int) -> Floats:
        """Return the axis position of each column, which is NaN for a column name that does not state one."""
        if self.axis is not None:
            return np.array(self.axis, dtype=float)
        if not self._column_names:
            return np.arange(feature_count, dtype=float)
        positions = map(parse_axis_position, self._column_names)
        return np.array([np.nan if position is None else position.value for position in positions], dtype=float)

    def get_feature_names_out(self, input_features: Any = None) -> Labels:
        """Return the names of the selected columns.

        Parameters
        ----------
        input_features : array-like of str of shape (n_features,), default=None
            The input column names. If None, `feature_names_in_` is used if it exists, and otherwise x0, x1, ...

        Returns
        -------
        feature_names_out : ndarray of str objects of shape (n_features_out,)
            The input names at `indices_`.
        """
        names: Labels = OneToOneFeatureMixin.get_feature_names_out(self, input_features)[self.indices_]
        return names


class PCA(ClassNamePrefixFeaturesOutMixin, BaseTransformer):
    """Project the centred rows onto the leading principal components.

    Parameters
    ----------
    n_components : int, default=2
        The number of components. It is capped at n_features.

    Attributes
    ----------
    components_ : ndarray of shape (n_components, n_features)
        The principal directions. Those beyond the rank of the training data are zero.
    step_ : Projection
        The fitted transform.
    n_features_in_ : int
        The number of features seen during `fit`.
    feature_names_in_ : ndarray of shape (n_features_in_,)
        The feature names seen during `fit`. Defined only if `X` has column names that are all strings.
    """

    def __init__(self, n_components: int = 2) -> None:
        self.n_components = n_components

    def _fit_stage(self, X: Floats) -> Transform:
        projection = fitting.fit_pca(X, check_integer("n_components", self.n_components, 1))
        self.components_ = projection.components
        self._n_features_out = len(self.components_)
        return projection
