"""The public `check_separability` function and its result."""

from dataclasses import fields, replace
from typing import Any

import numpy as np

from decisionplane.api.inputs import load_exact_dataset, open_chunked_table
from decisionplane.data.chunked.table import ChunkedTable
from decisionplane.data.labels import encode_classes
from decisionplane.exceptions import InputError
from decisionplane.parallel.threads import limit_blas_threads
from decisionplane.report.separability_json import encode_separability
from decisionplane.report.text.rows import format_rows
from decisionplane.report.text.separability import build_analysis_rows, build_overview_rows, build_verdict_rows
from decisionplane.separability.budget import DEFAULT_BUDGET_SECONDS
from decisionplane.separability.chunked_result import ChunkedSeparabilityAnalysis, analyse_chunked_separability
from decisionplane.separability.result import SeparabilityAnalysis, analyse_separability
from decisionplane.utils.arrays import is_sparse
from decisionplane.utils.parameters import is_number_between


class SeparabilityResult(SeparabilityAnalysis):
    """The result of `check_separability`.

    The further analyses (`separation`, `variables`, `widest`, `margins`, `complexity`, `suspects`, `pairs` and
    `against_rest`) are computed when they are first read. Each is None if it does not apply or exceeds `effort`.

    Attributes
    ----------
    verdict : {"separable", "not_separable", "undecided"}
        The proved verdict, or "undecided" if the search exceeded `effort`.
    classes : ndarray of shape (n_classes,)
        The sorted class labels.
    coef : ndarray of shape (n_features,) or (n_classes, n_features), or None
        The weights of a separating plane or linear machine, in the units of the data.
    intercept : float or ndarray of shape (n_classes,), or None
        The offsets that go with `coef`.
    witness : Witness or None
        For "not_separable", a small set of samples that no plane separates.
    chance_of_separation : float
        The probability that random labels on as many samples would be separable too.
    """

    def summary(self) -> str:
        """Compute every analysis and describe the results.

        Returns
        -------
        str
            The text that `decisionplane separable` prints.
        """
        return format_rows(build_overview_rows(self, self.data.notes) + build_analysis_rows(self))

    def to_dict(self) -> dict[str, Any]:
        """Compute every analysis and return the results as JSON values.

        Returns
        -------
        dict
            The document that `decisionplane separable --json` prints.
        """
        return encode_separability(self)

    def __repr__(self) -> str:
        return format_rows(build_verdict_rows(self))


class ChunkedSeparabilityResult(SeparabilityResult, ChunkedSeparabilityAnalysis):
    """The result for a table that was read in chunks. The analyses that need all rows in memory are None."""


def check_separability(X: Any, y: Any = None, *, effort: float = DEFAULT_BUDGET_SECONDS) -> SeparabilityResult:
    """Prove whether a plane separates two classes, or a linear machine more than two.

    The verdict is about the numbers as written: each float stands for its shortest decimal.

    Parameters
    ----------
    X : array-like, sparse matrix or data frame of shape (n_samples, n_features), Dataset or path
        The samples. A Dask array or a directory of Parquet files is read in chunks, and may be larger than memory.
    y : array-like of shape (n_samples,), default=None
        The class labels. It must be None if `X` is a `Dataset` or a path.
    effort : float, default=60
        The approximate number of seconds after which the verdict is "undecided", or a further analysis is None. It is
        estimated from operation counts, so the result does not depend on the speed of the machine.

    Returns
    -------
    SeparabilityResult
        The verdict, its proof and the further analyses.

    Raises
    ------
    InputError
        If `effort` is not positive, or if a value of `X` is missing, infinite or not exact in float64.
    """
    if not is_number_between(effort, 0, np.inf) or effort == 0:
        raise InputError(f"effort must be a positive number of seconds; got {effort!r}.", parameter="effort")
    table = X if isinstance(X, ChunkedTable) else open_chunked_table(X, y)
    if table is not None:
        with limit_blas_threads(np.inf):
            return _to_public_result(analyse_chunked_separability(table, effort))
    data = load_exact_dataset(X, y)
    assert data.y is not None
    if y is not None:
        # The further analyses are lazy, and the caller may modify the arrays before they run.
        is_view_of_input = not is_sparse(X) and (data.X is X or not data.X.flags.owndata)
        data = replace(data, X=data.X.copy() if is_view_of_input else data.X, y=data.y.copy())
    classes, labels = encode_classes(np.asarray(data.y))
    return _to_public_result(analyse_separability(data, classes, labels, effort, effort))


def _to_public_result(analysis: SeparabilityAnalysis) -> SeparabilityResult:
    """Return the fields of `analysis` in the subclass that can also render them."""
    is_chunked = isinstance(analysis, ChunkedSeparabilityAnalysis)
    result_type = ChunkedSeparabilityResult if is_chunked else SeparabilityResult
    return result_type(**{field.name: getattr(analysis, field.name) for field in fields(analysis)})
