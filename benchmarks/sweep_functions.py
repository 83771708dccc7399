"""The functions of sweep.py and their peers."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import polars as pl
from common import time_sweep_call
from peer_worker import call_in_worker
from sklearn.cross_decomposition import PLSRegression
from sklearn.model_selection import cross_val_predict
from sweep_estimators import HighsClassifier

import decisionplane as dp

FUNCTION_NAMES = (
    "read",
    "check_separability",
    "verify_certificate",
    "chance_of_separation",
    "permutation_test",
    "q2_score",
    "study",
    "to_model",
    "load_model",
    "Model.assess",
    "plot_decision_regions",
)


class FunctionCase(NamedTuple):
    """The call to time and, if it has a peer, a function that returns the peer's time in seconds."""

    call: Callable
    peer_name: str = ""
    time_peer: Callable | None = None


def write_csv(path, X, y):
    pl.DataFrame(X.round(5)).insert_column(0, pl.Series("class", y)).write_csv(path)


def make_function_case(name, X, y, path):
    """Return the case of function `name`, writing any file that it needs to `path`."""
    match name:
        case "read":
            write_csv(path, X, y)
            time_peer = partial(time_sweep_call, lambda: pl.read_csv(path))
            return FunctionCase(lambda: dp.read(path), "Polars", time_peer)
        case "check_separability":
            if not HighsClassifier.supports_shape(*X.shape):
                return FunctionCase(lambda: dp.check_separability(X, y))
            time_peer = partial(time_sweep_call, lambda: HighsClassifier().fit(X, y))
            return FunctionCase(lambda: dp.check_separability(X, y), "HiGHS", time_peer)
        case "verify_certificate":
            dp.check_separability(X, y).save(path)
            return FunctionCase(lambda: dp.verify_certificate(path, X, y))
        case "permutation_test":
            time_peer = partial(call_in_worker, "peer_ikpls:time_sweep_permutations", X, y)
            return FunctionCase(
                lambda: dp.permutation_test(dp.PLSDA(5), X, y, groups="none", n_permutations=99), "ikpls", time_peer
            )
        case "q2_score":
            time_peer = partial(time_sweep_call, lambda: cross_val_predict(PLSRegression(5, scale=False), X, y, cv=7))
            return FunctionCase(lambda: dp.q2_score(dp.PLSDA(5), X, y, groups="none"), "PLSRegression", time_peer)
        case "study":
            return FunctionCase(lambda: dp.study(X, y, method="plsda"))
    classifier = dp.RefusingClassifier(dp.PLSDA(5)).fit(X, y)
    model = dp.to_model(classifier)
    model.save(path)
    calls = {
        "to_model": lambda: dp.to_model(classifier).save(path),
        "load_model": lambda: dp.load_model(path),
        "Model.assess": lambda: model.assess(X),
        "plot_decision_regions": lambda: dp.plot_decision_regions(classifier.estimator_, X, y),
        "chance_of_separation": lambda: dp.chance_of_separation(*X.shape),
    }
    return FunctionCase(calls[name])
