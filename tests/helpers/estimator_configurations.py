"""Estimator instances that several test modules parametrize over. A test clones an instance before fitting it."""

import decisionplane as dp

CLOSED_FORM_CLASSIFIERS = [dp.CentroidClassifier(), dp.LeastSquaresPlane(), dp.FisherLDA(), dp.PLSDA(), dp.OPLSDA()]
ITERATIVE_CLASSIFIERS = [
    dp.LinearProgramClassifier(),
    dp.LinearProgramClassifier("smith", alpha=0.01),
    dp.LinearSVM(),
    dp.LinearSVM(loss="squared_hinge"),
    dp.LogisticPlane(),
    dp.LogisticPlane(penalty="firth"),
    dp.HoKashyap(max_iter=100),
]
TREE_CLASSIFIERS = [dp.PlaneTree(), dp.MultisurfaceClassifier(5, direction="robust"), dp.BilinearClassifier(1)]
MULTICLASS_WRAPPERS = [dp.OneVsRest(dp.PlaneTree(2)), dp.OneVsOne(dp.LinearSVM()), dp.DecisionDAG(dp.FisherLDA())]

# With a fixed gamma and a tight tolerance, equivalent problems give the same solution to many digits.
_PRECISE_PARAMETERS = {"gamma": 0.3, "tol": 1e-11}
PRECISE_KERNEL_ESTIMATORS = [
    dp.KernelSVM(**_PRECISE_PARAMETERS),
    dp.KernelSVM(kernel="laplacian", loss="squared_hinge", multiclass="ovr", **_PRECISE_PARAMETERS),
    dp.KernelSVMCV([1, 10], [0.1, 1], tol=1e-11),
    dp.KernelSVR(**_PRECISE_PARAMETERS),
    dp.KernelLeastSquares(gamma=0.3),
    dp.KernelLeastSquares(gamma=0.3, max_centres=20),
    dp.NPPC(),
    dp.NPPC(kernel="rbf", gamma=0.3, unit_norm=True, multiclass="dag"),
]
DEFAULT_KERNEL_ESTIMATORS = [dp.KernelSVM(probability=True), dp.KernelSVMCV(), dp.KernelSVR(), dp.KernelLeastSquares()]


def build_method_estimator(method):
    """Return the unfitted estimator of a registered `method`, with the default `class_weight`."""
    parameters = {name: value for name, value in method.parameters.items() if name != "class_weight"}
    return getattr(dp, method.estimator_name)(**parameters)
