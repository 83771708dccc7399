"""Classifiers that combine several planes, each found by linear programming."""

from typing import Any

from numpy.typing import ArrayLike
from sklearn.utils import check_random_state

from decisionplane.estimators.weighted import WeightedClassifier
from decisionplane.exceptions import InputError
from decisionplane.model.predictors.base import Predictor
from decisionplane.model.predictors.trees import ObliqueTreePredictor
from decisionplane.solvers.multiclass import fit_multiclass
from decisionplane.solvers.trees.bilinear import solve_bilinear
from decisionplane.solvers.trees.builder import TreeBuilder
from decisionplane.solvers.trees.multisurface import MultisurfaceStage, solve_multisurface
from decisionplane.solvers.trees.plane_tree import grow_tree
from decisionplane.utils.arrays import Floats, Ints, Labels, Matrix
from decisionplane.utils.parameters import check_choice, check_integer, check_number_between
from decisionplane.utils.warnings import warn_caller

_MAX_DEPTH = 200
# The narrowest slab costs two linear programs per column and stage, so "auto" uses it only up to this size.
_MAX_NARROWEST_SLAB_COLUMNS = 10
_MAX_NARROWEST_SLAB_ROWS = 1000


class PlaneTree(WeightedClassifier):
    """MSM-Tree, a decision tree whose splits are planes found by the robust linear program.

    Rows are split recursively until the leaves are pure. A full tree overfits, so `max_depth` should be chosen by
    cross-validation. With more than two classes, each node tries each class against the rest.

    Parameters
    ----------
    max_depth : int, default=10
        The maximum number of planes on the path to a leaf, from 1 to 200.
    min_samples_split : int, default=2
        The minimum number of rows in a node that is split.
    min_weight_fraction_leaf : float, default=0.0
        The minimum class-weighted fraction of the training rows in a leaf, in [0, 0.5].
    class_weight : dict or "balanced", default=None
        The weight of each class in the leaves' class frequencies and in the choice between splits. A class absent
        from the dict has weight 1.

    Attributes
    ----------
    n_leaves_ : int
        The number of leaves, which is the number of splits plus 1.
    classes_ : ndarray of shape (n_classes,)
        The class labels, sorted.
    rule_ : Predictor
        The fitted predictor.
    n_features_in_ : int
        The number of features seen during `fit`.
    feature_names_in_ : ndarray of shape (n_features_in_,)
        The feature names seen during `fit`. Defined only if `X` has column names that are all strings.
    """

    has_comparable_scores = False

    def __init__(
        self,
        max_depth: int = 10,
        *,
        min_samples_split: int = 2,
        min_weight_fraction_leaf: float = 0.0,
        class_weight: Any = None,
    ) -> None:
        self.max_depth = max_depth
        self.min_samples_split = min_samples_split
        self.min_weight_fraction_leaf = min_weight_fraction_leaf
        self.class_weight = class_weight

    def _fit_weighted_predictor(
        self, X: Matrix, labels: Ints, classes: Labels, weights: Floats
    ) -> ObliqueTreePredictor:
        max_depth = check_integer("max_depth", self.max_depth, 1)
        if max_depth > _MAX_DEPTH:
            raise InputError(f"max_depth must be at most {_MAX_DEPTH}; got {max_depth}.", parameter="max_depth")
        min_split_rows = check_integer("min_samples_split", self.min_samples_split, 2)
        min_leaf_fraction = _check_leaf_fraction(self.min_weight_fraction_leaf)
        builder = TreeBuilder(X, labels, len(classes), weights, min_leaf_fraction)
        tree = grow_tree(builder, max_depth, min_split_rows)
        self.n_leaves_ = len(tree.leaf_scores)
        return tree

    def predict_proba(self, X: ArrayLike) -> Floats:
        """Estimate the class probabilities of the rows of `X`.

        Parameters
        ----------
        X : {array-like, sparse matrix} of shape (n_samples, n_features)
            The samples.

        Returns
        -------
        probabilities : ndarray of shape (n_samples, n_classes)
            The weighted class frequencies in each row's leaf.
        """
        return self._compute_scores(X)


class MultisurfaceClassifier(WeightedClassifier):
    """Mangasarian's multisurface method.

    At each stage, two parallel planes classify the rows outside the slab between them, and the rows inside it pass to
    the next stage. With enough stages, this fits any training set in which no identical rows have different labels.
    More than two classes are combined by one-vs-one voting.

    Parameters
    ----------
    max_stages : int, default=50
        The maximum number of stages. The rows that remain after it are assigned their majority class.
    direction : {"auto", "narrowest", "robust"}, default="auto"
        How the normal of the planes is chosen. "narrowest" finds the thinnest slab, with 2 * n_features linear
        programs. "robust" uses the plane of the robust linear program. "auto" is "narrowest" for up to 10 columns and
        1,000 rows, and otherwise "robust".
    autoscale : bool, default=True
        Whether the thickness of a slab is measured on autoscaled columns.
    min_weight_fraction_leaf : float, default=0.0
        The minimum class-weighted fraction of the rows that a plane must classify, and must pass on, in [0, 0.5].
    class_weight : dict or "balanced", default=None
        The weight of each class, which also applies to the final majority. A class absent from the dict has weight 1.

    Attributes
    ----------
    stages_ : list of list of tuple
        For each pair of classes, the `(gap, rows_passed_on)` of each stage. A negative gap is minus the thickness of
        the slab.
    classes_ : ndarray of shape (n_classes,)
        The class labels, sorted.
    rule_ : Predictor
        The fitted predictor.
    n_features_in_ : int
        The number of features seen during `fit`.
    feature_names_in_ : ndarray of shape (n_features_in_,)
        The feature names seen during `fit`. Defined only if `X` has column names that are all strings.
    """

    has_comparable_scores = False

    def __init__(
        self,
        max_stages: int = 50,
        *,
        direction: str = "auto",
        autoscale: bool = True,
        min_weight_fraction_leaf: float = 0.0,
        class_weight: Any = None,
    ) -> None:
        self.max_stages = max_stages
        self.direction = direction
        self.autoscale = autoscale
        self.min_weight_fraction_leaf = min_weight_fraction_leaf
        self.class_weight = class_weight

    def _fit_weighted_predictor(self, X: Matrix, labels: Ints, classes: Labels, weights: Floats) -> Predictor:
        check_choice("direction", self.direction, "auto", "narrowest", "robust")
        max_stages = check_integer("max_stages", self.max_stages, 1)
        min_leaf_fraction = _check_leaf_fraction(self.min_weight_fraction_leaf)
        if self.direction == "auto":
            use_narrowest_slab = X.shape[0] <= _MAX_NARROWEST_SLAB_ROWS and X.shape[1] <= _MAX_NARROWEST_SLAB_COLUMNS
        else:
            use_narrowest_slab = self.direction == "narrowest"
        self.stages_: list[list[MultisurfaceStage]] = []

        def fit_binary(rows: Ints | slice, binary_labels: Ints) -> ObliqueTreePredictor:
            builder = TreeBuilder(X[rows], binary_labels, 2, weights[rows], min_leaf_fraction)
            tree, stages = solve_multisurface(
                builder, use_narrowest_slab=use_narrowest_slab, autoscale=bool(self.autoscale), max_stages=max_stages
            )
            self.stages_.append(stages)
            row_count = len(binary_labels)
            if len(stages) == max_stages and stages[-1].rows_passed_on > row_count / 2:
                self._warn_not_converged(
                    f"{stages[-1].rows_passed_on:,} of {row_count:,} rows are still inside the slab after "
                    f"max_stages={max_stages} stages, and all get one class. Try PlaneTree."
                )
            return tree

        return fit_multiclass("ovo", fit_binary, labels, len(classes), use_distances=True)


class BilinearClassifier(WeightedClassifier):
    """Two planes whose wedge contains one class and excludes the other, after Bennett and Mangasarian.

    The search is local. It keeps every training row of the inner class inside the wedge, so it suits classes with
    little overlap. More than two classes are combined by one-vs-one voting.

    Parameters
    ----------
    n_starts : int, default=10
        The number of random starts for each choice of the inner class. The search stops at the first wedge that
        separates the classes.
    class_weight : dict or "balanced", default=None
        The weight of each class's violations and errors. A class absent from the dict has weight 1.
    random_state : int, RandomState instance or None, default=0
        Controls the starting points.

    Attributes
    ----------
    objective_ : float
        The bilinear objective, summed over the pairs of classes. It is 0 if every training row is classified
        correctly. Any other value means only that the search found no separating wedge.
    classes_ : ndarray of shape (n_classes,)
        The class labels, sorted.
    rule_ : Predictor
        The fitted predictor.
    n_features_in_ : int
        The number of features seen during `fit`.
    feature_names_in_ : ndarray of shape (n_features_in_,)
        The feature names seen during `fit`. Defined only if `X` has column names that are all strings.
    """

    has_comparable_scores = False

    def __init__(self, n_starts: int = 10, *, class_weight: Any = None, random_state: Any = 0) -> None:
        self.n_starts = n_starts
        self.class_weight = class_weight
        self.random_state = random_state

    def _fit_weighted_predictor(self, X: Matrix, labels: Ints, classes: Labels, weights: Floats) -> Predictor:
        start_count = check_integer("n_starts", self.n_starts, 1)
        rng = check_random_state(self.random_state)
        self.objective_ = 0.0

        def fit_binary(rows: Ints | slice, binary_labels: Ints) -> ObliqueTreePredictor:
            tree, solution = solve_bilinear(X[rows], binary_labels, weights[rows], start_count, rng)
            self.objective_ += solution.objective_history[-1]
            if solution.is_trivial:
                warn_caller("No wedge excludes any row, so all rows get one class. The classes overlap: try PlaneTree.")
            return tree

        return fit_multiclass("ovo", fit_binary, labels, len(classes), use_distances=True)


def _check_leaf_fraction(value: Any) -> float:
    """Return the `value` of `min_weight_fraction_leaf` as a float, or raise `InputError` if it is not in [0, 0.5]."""
    return check_number_between("min_weight_fraction_leaf", value, 0, 0.5)
