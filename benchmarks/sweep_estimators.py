"""The estimators of sweep.py and their peers. Imports are lazy, so that a cold start loads no peer."""

from functools import partial

import numpy as np
from common import time_sweep_estimator
from peer_worker import call_in_worker
lazy from chemotools import derivative, scatter
lazy from scipy.optimize import linprog
lazy from sklearn import decomposition, impute, linear_model, multiclass, neighbors, preprocessing, svm
lazy from sklearn.discriminant_analysis import LinearDiscriminantAnalysis, QuadraticDiscriminantAnalysis
lazy from sklearn.kernel_ridge import KernelRidge
lazy from sklearn.model_selection import GridSearchCV
lazy from sklearn.neural_network import MLPClassifier
lazy from sklearn.tree import DecisionTreeClassifier

lazy import decisionplane as dp

SVM_GRID = {"C": [1.0, 10.0, 100.0], "gamma": [1e-3, 1e-2]}
PARAMETERS = {
    "LeastSquaresPlane": {"alpha": 1.0},
    "FisherLDA": {"shrinkage": 0.1},
    "PLSDA": {"n_components": 10},
    "OPLSDA": {"n_orthogonal": 3},
    "GaussianBayes": {"pooling": 0, "shrinkage": 0.25},
    "KernelSVMCV": {"Cs": tuple(SVM_GRID["C"]), "gammas": tuple(SVM_GRID["gamma"])},
    "LearningMachine": {"correction": "fixed", "max_epochs": 100},
    "PCA": {"n_components": 5},
    "SavitzkyGolay": {"derivative": 1},
    "AxisRange": {"low": 2, "high": 9},
}
META_ESTIMATORS = {"OneVsRest", "OneVsOne", "DecisionDAG", "RefusingClassifier"}
BINARY_ESTIMATORS = {
    "OPLSDA",
    "LinearProgramClassifier",
    "LearningMachine",
    "KernelSVR",
    "BilinearClassifier",
    "HoKashyap",
}
# These estimators' peers need a smaller tall table to finish.
ROW_DIVISORS = {
    "KernelSVM": 2,
    "KernelSVR": 2,
    "KernelSVMCV": 8,
    "KernelLeastSquares": 10,
    "LinearProgramClassifier": 2,
}


class HighsClassifier:
    """The robust linear program, solved in its dual form, which is faster for HiGHS."""

    display_name = "HiGHS"

    @staticmethod
    def supports_shape(row_count, column_count):
        """Return whether HiGHS finishes in a practical time."""
        return row_count > 10 * column_count or row_count < 200

    def fit(self, X, y):
        signed_rows = np.c_[X, np.ones(len(X))] * (2 * y - 1)[:, None]
        bounds = np.c_[np.zeros(len(y)), 1 / np.bincount(y)[y]]
        solution = linprog(-np.ones(len(y)), A_eq=signed_rows.T, b_eq=np.zeros(signed_rows.shape[1]), bounds=bounds)
        self.plane = -solution.eqlin.marginals
        return self

    def predict(self, X):
        return X @ self.plane[:-1] + self.plane[-1] > 0


class KernelRidgeClassifier:
    """Kernel ridge regression of centred class indicators."""

    display_name = "KernelRidge"

    def __init__(self):
        self.regressor = KernelRidge(kernel="rbf")

    def fit(self, X, y):
        class_count = y.max() + 1
        self.regressor.fit(X, np.eye(class_count)[y] - 1 / class_count)
        return self

    def predict(self, X):
        return self.regressor.predict(X).argmax(axis=1)


def make_estimator(name):
    base_estimators = [dp.LogisticPlane()] if name in META_ESTIMATORS else []
    return getattr(dp, name)(*base_estimators, **PARAMETERS.get(name, {}))


def make_peer_timers(name, shape):
    """Return a (name, timer) pair per peer of estimator `name`, where `timer(X, y)` gives the fit and apply times."""
    local_timers = [
        (getattr(peer, "display_name", type(peer).__name__), partial(time_sweep_estimator, peer))
        for peer in make_local_peers(name, shape)
    ]
    return local_timers + make_worker_timers(name, shape)


def make_worker_timers(name, shape):
    """Return the (name, timer) pairs of the peers that run in the peer environment."""
    time_intelex = partial(call_in_worker, "peer_intelex:time_sweep_svm")
    match name:
        case "PLSDA" | "OPLSDA":
            component_count = 10 if name == "PLSDA" else 4
            time_ikpls = partial(call_in_worker, "peer_ikpls:time_sweep_classifier", component_count=component_count)
            # Algorithm 2 forms X'X, which is never the fastest with thousands of columns.
            algorithms = (1, 2) if shape[1] < 1000 else (1,)
            return [("ikpls", partial(time_ikpls, algorithm=algorithm)) for algorithm in algorithms]
        case "KernelSVM":
            return [("SVC", partial(time_intelex, class_name="SVC"))]
        case "KernelSVR":
            return [("SVR", partial(time_intelex, class_name="SVR"))]
        case "KernelSVMCV":
            return [("GridSearchCV", partial(time_intelex, class_name="SVC", grid=SVM_GRID))]
    return []


def make_logistic_regressions(column_count):
    solvers = ["lbfgs", "newton-cg"]
    if column_count < 100:
        solvers.append("newton-cholesky")
    return [linear_model.LogisticRegression(solver=solver, tol=1e-8, max_iter=5000) for solver in solvers]


def make_local_peers(name, shape):
    """Return the unfitted peers of estimator `name` that run in this process."""
    column_count = shape[1]
    if name == "LinearProgramClassifier" and not HighsClassifier.supports_shape(*shape):
        return []
    if name == "GaussianBayes" and column_count >= 1000:
        return []
    regressions = make_logistic_regressions(column_count)
    peers = {
        "CentroidClassifier": [neighbors.NearestCentroid()],
        "LeastSquaresPlane": [linear_model.RidgeClassifier(alpha=1.0)],
        "FisherLDA": [LinearDiscriminantAnalysis(solver="lsqr", shrinkage=0.1)],
        "LinearProgramClassifier": [HighsClassifier()],
        "LinearSVM": [svm.LinearSVC(loss="hinge")],
        "LogisticPlane": regressions,
        "OneVsRest": [multiclass.OneVsRestClassifier(regression) for regression in regressions],
        "OneVsOne": [multiclass.OneVsOneClassifier(regression) for regression in regressions],
        "KernelSVM": [svm.SVC()],
        "KernelSVR": [svm.SVR()],
        "KernelSVMCV": [GridSearchCV(svm.SVC(), SVM_GRID)],
        "KernelLeastSquares": [KernelRidgeClassifier()],
        "LearningMachine": [linear_model.Perceptron(max_iter=100, tol=None, shuffle=False)],
        "GaussianBayes": [QuadraticDiscriminantAnalysis(solver="eigen", shrinkage=0.25)],
        "NearestNeighbours": [neighbors.KNeighborsClassifier()],
        "CART": [DecisionTreeClassifier()],
        "MultilayerPerceptron": [MLPClassifier((10,), activation="tanh", solver="lbfgs", alpha=0.1, random_state=0)],
        "Autoscale": [preprocessing.StandardScaler()],
        "Centre": [preprocessing.StandardScaler(with_std=False)],
        "Impute": [impute.SimpleImputer(strategy="median")],
        "RankScale": [preprocessing.QuantileTransformer(n_quantiles=65)],
        "SumNormalise": [preprocessing.Normalizer(norm="l1")],
        "PCA": [decomposition.PCA(n_components=5)],
        "SNV": [scatter.StandardNormalVariate()],
        "MSC": [scatter.MultiplicativeScatterCorrection()],
        "SavitzkyGolay": [derivative.SavitzkyGolay(11, 2, 1)],
    }
    return peers.get(name, [])
