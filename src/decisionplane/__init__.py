"""Honestly validated decision-plane classifiers for spectra and descriptors.

The exports are lazy imports, so that predicting from a saved model loads only NumPy.
"""

from decisionplane._version import __version__ as __version__
lazy from decisionplane.api.separability import SeparabilityResult, check_separability
lazy from decisionplane.api.study import StudyResult, study
lazy from decisionplane.api.verification import verify_certificate
lazy from decisionplane.data.dataset import Dataset
lazy from decisionplane.estimators.class_models.gaussian_bayes import GaussianBayes
lazy from decisionplane.estimators.class_models.one_class import CAIMAN, SIMCA
lazy from decisionplane.estimators.kernel.least_squares import KernelLeastSquares
lazy from decisionplane.estimators.kernel.nppc import NPPC
lazy from decisionplane.estimators.kernel.svm import KernelSVM
lazy from decisionplane.estimators.kernel.svm_cv import KernelSVMCV
lazy from decisionplane.estimators.kernel.svr import KernelSVR
lazy from decisionplane.estimators.linear.centroid import CentroidClassifier
lazy from decisionplane.estimators.linear.ho_kashyap import HoKashyap
lazy from decisionplane.estimators.linear.lda import FisherLDA
lazy from decisionplane.estimators.linear.least_squares import LeastSquaresPlane
lazy from decisionplane.estimators.linear.linear_program import LinearProgramClassifier
lazy from decisionplane.estimators.linear.logistic import LogisticPlane
lazy from decisionplane.estimators.linear.pls import OPLSDA, PLSDA
lazy from decisionplane.estimators.linear.stepwise import StepwiseLDA
lazy from decisionplane.estimators.linear.svm import LinearSVM
lazy from decisionplane.estimators.multiclass import DecisionDAG, OneVsOne, OneVsRest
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
lazy from decisionplane.estimators.pipelines import to_model
lazy from decisionplane.estimators.reject_option import RefusingClassifier
lazy from decisionplane.estimators.sklearn_wrappers import CART, MultilayerPerceptron, NearestNeighbours
lazy from decisionplane.estimators.transformers import (
    MSC,
    PCA,
    PQN,
    SNV,
    Autoscale,
    AxisRange,
    Centre,
    Impute,
    LogScale,
    Pareto,
    RankScale,
    SavitzkyGolay,
    SumNormalise,
)
lazy from decisionplane.estimators.trees import BilinearClassifier, MultisurfaceClassifier, PlaneTree
lazy from decisionplane.exceptions import InputError
lazy from decisionplane.io.source import read
lazy from decisionplane.model.assessment import Assessment
lazy from decisionplane.model.model import Model, load_model
lazy from decisionplane.model_selection.permutation import PermutationTest, permutation_test
lazy from decisionplane.model_selection.q2 import q2_score
lazy from decisionplane.report.regions import plot_decision_regions
lazy from decisionplane.separability.analysis.chance import chance_of_separation

__all__ = [
    "CAIMAN",
    "CART",
    "MSC",
    "NPPC",
    "OPLSDA",
    "PCA",
    "PLSDA",
    "PQN",
    "SIMCA",
    "SNV",
    "AnnealedClassifier",
    "Assessment",
    "Autoscale",
    "AxisRange",
    "BilinearClassifier",
    "Centre",
    "CentroidClassifier",
    "CommitteeMachine",
    "Dataset",
    "DecisionDAG",
    "FisherLDA",
    "GaussianBayes",
    "HoKashyap",
    "Impute",
    "InputError",
    "KernelLeastSquares",
    "KernelSVM",
    "KernelSVMCV",
    "KernelSVR",
    "LearningMachine",
    "LeastSquaresPlane",
    "LinearProgramClassifier",
    "LinearSVM",
    "LogScale",
    "LogisticPlane",
    "MinimalNeuralNetwork",
    "Model",
    "MultilayerPerceptron",
    "MultisurfaceClassifier",
    "NearestNeighbours",
    "OneVsOne",
    "OneVsRest",
    "Pareto",
    "PermutationTest",
    "PiecewiseLinearMachine",
    "PlaneTree",
    "RBFNetwork",
    "RankScale",
    "RefusingClassifier",
    "RosenblattPerceptron",
    "SavitzkyGolay",
    "SeparabilityResult",
    "StepwiseLDA",
    "StudyResult",
    "SumNormalise",
    "ThresholdNetwork",
    "chance_of_separation",
    "check_separability",
    "load_model",
    "permutation_test",
    "plot_decision_regions",
    "q2_score",
    "read",
    "study",
    "to_model",
    "verify_certificate",
]


def __dir__() -> list[str]:
    """Return the public names, without the internal subpackages that imports add to the namespace."""
    return [*__all__, "__version__"]
