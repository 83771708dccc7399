"""The estimator class of each registered method, imported on first use."""

from collections.abc import Callable

lazy from decisionplane.estimators.class_models.gaussian_bayes import GaussianBayes
lazy from decisionplane.estimators.class_models.one_class import CAIMAN, SIMCA
lazy from decisionplane.estimators.kernel.least_squares import KernelLeastSquares
lazy from decisionplane.estimators.kernel.nppc import NPPC
lazy from decisionplane.estimators.kernel.svm import KernelSVM
lazy from decisionplane.estimators.linear.centroid import CentroidClassifier
lazy from decisionplane.estimators.linear.ho_kashyap import HoKashyap
lazy from decisionplane.estimators.linear.lda import FisherLDA
lazy from decisionplane.estimators.linear.least_squares import LeastSquaresPlane
lazy from decisionplane.estimators.linear.linear_program import LinearProgramClassifier
lazy from decisionplane.estimators.linear.logistic import LogisticPlane
lazy from decisionplane.estimators.linear.pls import OPLSDA, PLSDA
lazy from decisionplane.estimators.linear.stepwise import StepwiseLDA
lazy from decisionplane.estimators.linear.svm import LinearSVM
lazy from decisionplane.estimators.neural.layered_machines import (
    CommitteeMachine,
    PiecewiseLinearMachine,
    RosenblattPerceptron,
)
lazy from decisionplane.estimators.neural.learning_machine import LearningMachine
lazy from decisionplane.estimators.neural.networks import (
    AnnealedClassifier,
    MinimalNeuralNetwork,
    RBFNetwork,
    ThresholdNetwork,
)
lazy from decisionplane.estimators.sklearn_wrappers import CART, MultilayerPerceptron, NearestNeighbours
lazy from decisionplane.estimators.trees import BilinearClassifier, MultisurfaceClassifier, PlaneTree

# A direct reference would resolve the lazy import, and so import scikit-learn.
_CLASS_LOADERS: dict[str, Callable[[], type]] = {
    "AnnealedClassifier": lambda: AnnealedClassifier,
    "BilinearClassifier": lambda: BilinearClassifier,
    "CAIMAN": lambda: CAIMAN,
    "CART": lambda: CART,
    "CentroidClassifier": lambda: CentroidClassifier,
    "CommitteeMachine": lambda: CommitteeMachine,
    "FisherLDA": lambda: FisherLDA,
    "GaussianBayes": lambda: GaussianBayes,
    "HoKashyap": lambda: HoKashyap,
    "KernelLeastSquares": lambda: KernelLeastSquares,
    "KernelSVM": lambda: KernelSVM,
    "LearningMachine": lambda: LearningMachine,
    "LeastSquaresPlane": lambda: LeastSquaresPlane,
    "LinearProgramClassifier": lambda: LinearProgramClassifier,
    "LinearSVM": lambda: LinearSVM,
    "LogisticPlane": lambda: LogisticPlane,
    "MinimalNeuralNetwork": lambda: MinimalNeuralNetwork,
    "MultilayerPerceptron": lambda: MultilayerPerceptron,
    "MultisurfaceClassifier": lambda: MultisurfaceClassifier,
    "NPPC": lambda: NPPC,
    "NearestNeighbours": lambda: NearestNeighbours,
    "OPLSDA": lambda: OPLSDA,
    "PLSDA": lambda: PLSDA,
    "PiecewiseLinearMachine": lambda: PiecewiseLinearMachine,
    "PlaneTree": lambda: PlaneTree,
    "RBFNetwork": lambda: RBFNetwork,
    "RosenblattPerceptron": lambda: RosenblattPerceptron,
    "SIMCA": lambda: SIMCA,
    "StepwiseLDA": lambda: StepwiseLDA,
    "ThresholdNetwork": lambda: ThresholdNetwork,
}


def load_estimator_class(name: str) -> type:
    """Import and return the class whose name is `name`, the `estimator_name` of a `MethodSpec`."""
    return _CLASS_LOADERS[name]()
