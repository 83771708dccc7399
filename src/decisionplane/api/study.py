"""The public function `study`, and its result."""

import inspect
import reprlib
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import fields, replace
from functools import cached_property
from os import PathLike
from pathlib import Path
from threading import Event
from typing import Any, TypedDict, Unpack

from decisionplane.api.inputs import load_labelled_dataset
from decisionplane.data.dataset import Dataset, build_dataset
from decisionplane.exceptions import InputError
from decisionplane.io.options import ModelInputSpec, ReadOptions
from decisionplane.io.source import read_for_prediction
from decisionplane.parallel.context import RunContext
from decisionplane.parallel.dask_executor import use_dask_executor
from decisionplane.parallel.progress import ProgressCallback, show_progress_bar
from decisionplane.parallel.workers import LocalExecutor, resolve_worker_count
from decisionplane.report.equation import Equation, compute_equation
from decisionplane.report.figures import build_figures
from decisionplane.report.figures.drawing import to_plotly_figure
from decisionplane.report.study_directory import save_study
from decisionplane.report.study_files import encode_study_result
from decisionplane.report.text.summary import format_summary
from decisionplane.studies.options import StudyOptions
from decisionplane.studies.result import BaseStudyResult
from decisionplane.studies.run import run_study


class StudyResult(BaseStudyResult):
    """The result of `study`. Printing it shows the summary.

    The values of results.json, such as `verdict`, `balanced_accuracy`, `interval` and `p_value`, are read-only
    properties, each with its own docstring. They are taken from the parts below.

    Attributes
    ----------
    model : Model
        The final model, fitted to all rows.
    data : Dataset
        The training data. In a one-class study, the classes other than the target are merged.
    options : StudyOptions
        The keywords that were passed to `study`.
    design : StudyDesign
        The classes, replicate groups and folds.
    summary : StudySummary
        The verdict, and the performance in nested cross-validation.
    selection : SelectionResult
        The ranking of the candidates and of the methods.
    significance : SignificanceResult
        The permutation test and the audit of the design.
    rejection : RejectionResult
        The effect of the dead zone and the applicability domain on the held-out samples.
    diagnostics : StudyDiagnostics
        Linear separability, PLS-DA, and the scores of validation schemes that are not nested.
    out_of_fold : OutOfFoldPredictions
        The nested prediction for each row in each repeat.
    test : ExternalTestResult or None
        The performance on the external test set, if there is one.
    unlabelled : Assessment or None
        The predictions for the rows of the data that have no class, if there are any.
    warnings : tuple of str
        What to know before relying on the model.
    figures : dict of {str: plotly.graph_objects.Figure}
        The figures of the report.
    equation : Equation or None
        The coefficients and intercepts in the units of the data, if the model is affine.
    """

    def save(self, folder: str | PathLike[str], *, overwrite: bool = False) -> None:
        """Write the report, the model, results.json and the tables of predictions and folds.

        Parameters
        ----------
        folder : str or path-like
            The output directory. It is created if it does not exist.
        overwrite : bool, default=False
            Whether to replace an earlier study in the directory.

        Raises
        ------
        InputError
            If the directory cannot be written, or if it holds a study and `overwrite` is False.
        """
        save_study(self, Path(folder), overwrite)

    def to_dict(self) -> dict[str, Any]:
        """Return the content of results.json.

        Returns
        -------
        dict
            The results as JSON values. An undefined number is None.
        """
        return encode_study_result(self)

    @cached_property
    def figures(self) -> dict[str, Any]:
        """The figures of the report by name, as Plotly figures."""
        return {name: to_plotly_figure(figure_spec) for name, figure_spec in build_figures(self).items()}

    @cached_property
    def equation(self) -> Equation | None:
        """The coefficients and intercepts in the units of the data; None unless the model is affine."""
        return compute_equation(self)

    def __repr__(self) -> str:
        return format_summary(self)


class StudyKeywords(TypedDict, total=False):
    """The types of the keyword-only parameters of `study`, for type checkers. `StudyOptions` has their defaults."""

    batches: Any
    order: Any
    covariate: Any
    method: Any
    target: Any
    recipe: str | Sequence[str] | None
    folds: Any
    repeats: int | None
    permutations: int | None
    max_error: float | None
    dead_zone: float | None
    priors: Any
    costs: Any
    test: Any
    seed: int
    n_jobs: int | None
    progress: bool


def study(X: Any, y: Any = None, groups: Any = None, **options: Unpack[StudyKeywords]) -> StudyResult:
    """Select and fit a classifier, estimate the accuracy of that whole procedure, and test it against chance.

    Parameters
    ----------
    X : array-like or data frame of shape (n_samples, n_features), Dataset, str or path-like
        The features, or a `Dataset` or the path of a table that also holds the class labels.
    y : array-like of shape (n_samples,), default=None
        The class labels. Omit it if `X` is a `Dataset` or a path.
    groups : array-like of shape (n_samples,) or "none", default=None
        The group of each row, equal for replicates. None detects replicates; "none" treats every row as independent.
    batches : array-like of shape (n_samples,) or str, default=None
        The batch of each row, or the name of that column, to test whether the model distinguishes the batches rather
        than the classes. None searches the metadata columns for batches; "none" does not.
    order : array-like of shape (n_samples,) or str, default=None
        The run order or time of each row, or the name of that column. None and "none" are as for `batches`.
    covariate : array-like of shape (n_samples,), data frame, dict, str or list of str, default=None
        One or several further variables that could explain the classes, such as age, or the names of those columns.
        None and "none" are as for `batches`.
    method : str or estimator, default=None
        A name such as "plsda", a name with a fixed setting such as "plsda:3", or any scikit-learn classifier. None
        compares the default methods, and "all" every method that applies.
    target : class label, default=None
        Model only this class, by "simca" (the default) or "caiman", and reject all others.
    recipe : str or sequence of str, default=None
        The preprocessing, such as "snv+d1+autoscale", or several recipes to select from. None chooses recipes that
        suit the data.
    folds : int or array-like of shape (n_samples,), default=None
        The number of outer folds, or the fold of each row. None uses the fold column of the data if there is one, and
        otherwise the default number of stratified folds.
    repeats : int, default=None
        The number of repeats of the cross-validation. None adapts it to the number of samples.
    permutations : int, default=None
        The number of label permutations, at least 19. None adapts it to the number of samples.
    max_error : float, default=None
        Widen the dead zone until at most this fraction of the accepted samples is misclassified.
    dead_zone : float, default=None
        The width of the dead zone, in the units of the model's distances, instead of `max_error`; 0 for none.
    priors : "empirical", list or dict, default=None
        The prior probability of each class. None makes them equal.
    costs : list or dict, default=None
        The cost of misclassifying a sample of each class. None makes them equal.
    test : tuple of (X, y), Dataset, str or path-like, default=None
        An external test set for the final model.
    seed : int, default=0
        The seed of the folds and the permutations.
    n_jobs : int, default=None
        The number of cores to use. None uses the active Dask client or, without one, decides by the size of the data.
    progress : bool, default=True
        Whether to show a progress bar during long computations, in a terminal or notebook.

    Returns
    -------
    StudyResult
        The verdict, the scores and the final model.

    Raises
    ------
    InputError
        If the data or the value of an option is invalid.
    TypeError
        If a keyword is not one of these parameters.
    """
    test = options.pop("test", None)
    study_options = StudyOptions(groups=groups, **options)
    data = load_labelled_dataset(X, y)
    study_options = replace(study_options, test=_load_test_set(test, data))
    with show_progress_bar(enabled=study_options.progress) as on_progress:
        return execute_study(data, study_options, on_progress=on_progress)


def _build_study_signature() -> inspect.Signature:
    """Return the signature of `study` with the fields of `StudyOptions` in place of `**options`."""
    signature = inspect.signature(study)
    named_parameters = [parameter for parameter in signature.parameters.values() if parameter.name != "options"]
    option_parameters = [
        inspect.Parameter(field.name, inspect.Parameter.KEYWORD_ONLY, default=field.default)
        for field in fields(StudyOptions)
        if field.name not in signature.parameters
    ]
    return signature.replace(parameters=[*named_parameters, *option_parameters])


study.__signature__ = _build_study_signature()  # type: ignore[attr-defined]


def execute_study(
    data: Dataset,
    options: StudyOptions,
    *,
    on_progress: ProgressCallback | None = None,
    cancel_event: Event | None = None,
) -> StudyResult:
    """Run a study on the executor that `options.n_jobs` selects, and return its result.

    `RunContext` documents `on_progress` and `cancel_event`. `options.progress` has no effect here.

    Raises
    ------
    RunCancelledError
        If `cancel_event` is set before the study finishes.
    """
    with use_dask_executor(enabled=options.n_jobs is None) as dask_executor:
        executor = dask_executor or LocalExecutor(resolve_worker_count(options.n_jobs, data.X))
        context = RunContext(executor, on_progress, cancel_event or Event())
        base_result = run_study(data, options, context)
    return StudyResult(**vars(base_result))


def _load_test_set(test: Any, training_data: Dataset) -> Dataset | None:
    """Return the `test` argument of `study` as a `Dataset`, or None if it is None."""
    if test is None or isinstance(test, Dataset):
        return test
    if isinstance(test, str | PathLike):
        return _read_test_file(test, training_data)
    if not (isinstance(test, tuple | list) and len(test) == 2):
        raise InputError(
            f"test must be a pair (X, y), a Dataset or the path of a table; got {reprlib.repr(test)}.", parameter="test"
        )
    return build_dataset(*test)


def _read_test_file(path: str | PathLike[str], training_data: Dataset) -> Dataset:
    """Read `path` with the options of `training_data`, and take missing labels from its labels file if it has one."""
    schema = training_data.schema.fit_spectral_properties(training_data.X, training_data.axis)
    input_spec = ModelInputSpec(training_data.column_names, schema, training_data.label_name, training_data.group_name)
    shared_options = {name: training_data.options.get(name) for name in ("decimal", "missing", "substructure")}
    test_data = read_for_prediction(path, ReadOptions.from_keywords(**shared_options), input_spec)
    labels_path = training_data.options.get("labels", "")
    if test_data.y is None and Path(labels_path).is_file():
        with suppress(InputError):
            options = ReadOptions.from_keywords(**shared_options, labels=labels_path, label=training_data.label_name)
            return read_for_prediction(path, options, input_spec)
    return test_data
