"""scikit-learn's estimator checks, run once for each distinct configuration."""

import pytest
from sklearn.utils.estimator_checks import check_estimator

import decisionplane as dp
from decisionplane.model_selection.registry import METHODS
from tests.helpers.estimator_configurations import (
    CLOSED_FORM_CLASSIFIERS,
    DEFAULT_KERNEL_ESTIMATORS,
    ITERATIVE_CLASSIFIERS,
    MULTICLASS_WRAPPERS,
    PRECISE_KERNEL_ESTIMATORS,
    TREE_CLASSIFIERS,
    build_method_estimator,
)

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")

TRANSFORMERS = [
    dp.Centre(),
    dp.Autoscale(),
    dp.Pareto(),
    dp.LogScale(),
    dp.RankScale(),
    dp.SNV(),
    dp.MSC(),
    dp.SumNormalise(),
    dp.PQN(),
    dp.AxisRange(),
    dp.Impute(),
    dp.PCA(),
    dp.SavitzkyGolay(1, 0),
]
ESTIMATORS = [
    *(build_method_estimator(method) for method in METHODS),
    *CLOSED_FORM_CLASSIFIERS,
    *(dp.PLSDA(rule=rule, priors="equal") for rule in ("threshold", "bayes", "lda")),
    dp.FisherLDA(shrinkage=0.2),
    *ITERATIVE_CLASSIFIERS,
    *TREE_CLASSIFIERS,
    *MULTICLASS_WRAPPERS,
    *PRECISE_KERNEL_ESTIMATORS,
    *DEFAULT_KERNEL_ESTIMATORS,
    dp.RefusingClassifier(dp.FisherLDA()),
    *TRANSFORMERS,
]
SLOW_ESTIMATOR_TYPES = (
    dp.AnnealedClassifier,
    dp.BilinearClassifier,
    dp.HoKashyap,
    dp.KernelSVMCV,
    dp.MinimalNeuralNetwork,
    dp.MultilayerPerceptron,
    dp.MultisurfaceClassifier,
    dp.OneVsRest,
    dp.PiecewiseLinearMachine,
    dp.PlaneTree,
    dp.RBFNetwork,
    dp.ThresholdNetwork,
)
SAMPLE_WEIGHT_CHECKS = [f"check_sample_weight_equivalence_on_{kind}_data" for kind in ("dense", "sparse")]
CLASS_WEIGHT_CHECKS = ["check_class_weight_classifiers"]
SMALL_CLASS_CHECKS = ["check_n_features_in_after_fitting", "check_fit2d_1feature", "check_dtype_object"]


def get_expected_failures(estimator):
    """Return a mapping from the name of each check that `estimator` may fail to the reason."""
    match estimator:
        case dp.KernelSVM() | dp.KernelSVMCV() | dp.KernelSVR() if estimator.tol > 1e-7:
            reason = "as in scikit-learn's SVC, gamma='scale' ignores weights, and tol is looser than the check"
            return dict.fromkeys(SAMPLE_WEIGHT_CHECKS, reason)
        case dp.NPPC() if estimator.kernel != "linear":
            return dict.fromkeys(SAMPLE_WEIGHT_CHECKS, "a repeated row is one more centre")
        case dp.LogisticPlane(penalty="firth"):
            return dict.fromkeys(SAMPLE_WEIGHT_CHECKS, "Firth's correction rejects X with more columns than rows")
        case dp.MinimalNeuralNetwork(tree=True):
            return dict.fromkeys(CLASS_WEIGHT_CHECKS, "the tree grows until its leaves are pure, whatever the weights")
        case dp.LearningMachine() | dp.PiecewiseLinearMachine() | dp.CommitteeMachine() | dp.RosenblattPerceptron():
            return dict.fromkeys(CLASS_WEIGHT_CHECKS, "weights only select among iterates, which predict every class")
        case dp.CAIMAN():
            return dict.fromkeys(SMALL_CLASS_CHECKS, "the check's classes are too small to compute leverages")
        case _:
            return {}


def build_cases():
    """Return one case per distinct `repr` in `ESTIMATORS`. A `repr` lists every parameter that is not the default."""
    estimators_by_repr = {" ".join(repr(estimator).split()): estimator for estimator in ESTIMATORS}
    cases = []
    for case_id, estimator in estimators_by_repr.items():
        marks = [pytest.mark.slow] if isinstance(estimator, SLOW_ESTIMATOR_TYPES) else []
        cases.append(pytest.param(estimator, id=case_id, marks=marks))
    return cases


@pytest.mark.parametrize("estimator", build_cases())
def test_estimator_passes_sklearn_checks(estimator):
    check_estimator(estimator, expected_failed_checks=get_expected_failures(estimator), on_skip=None)
