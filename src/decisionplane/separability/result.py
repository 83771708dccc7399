"""The separability verdict of an in-memory table, with the analyses that are computed from it on demand."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from itertools import combinations
from os import PathLike
from pathlib import Path
from typing import Any, Literal, NamedTuple

import numpy as np

from decisionplane.data.dataset import Dataset
from decisionplane.exceptions import InputError
from decisionplane.model.predictors.linear import LinearPredictor
from decisionplane.numerics.reparametrization import reparametrize_whitened
from decisionplane.resampling.design import SampleDesign
from decisionplane.separability.analysis.chance import PermutedSeparability, chance_of_separation
from decisionplane.separability.analysis.complexity import ComplexityMeasures, compute_complexity
from decisionplane.separability.analysis.linear_program import solve_smith_program
from decisionplane.separability.analysis.margins import MarginSummary, MaxMarginPlane, fit_max_margin_plane
from decisionplane.separability.analysis.permutations import estimate_permuted_separability
from decisionplane.separability.analysis.removal import find_rows_to_remove
from decisionplane.separability.analysis.ties import TiedConstraints, find_tied_constraints
from decisionplane.separability.analysis.variables import SeparatingVariables, find_separating_variables
from decisionplane.separability.budget import BudgetExceededError, WorkBudget
from decisionplane.separability.certificate import FORMAT, serialize_planes_certificate, serialize_witness_certificate
from decisionplane.separability.problem import SeparabilityProblem, to_coefficient_matrix
from decisionplane.separability.prover.conflicts import compute_point_hashes, find_conflicting_pairs
from decisionplane.separability.prover.proof import Proof, Verdict, prove_verdict, try_prove, whiten_within_budget
from decisionplane.separability.witness import Witness
from decisionplane.utils.arrays import Floats, Ints, Labels, encode_values, is_sparse, to_dense
from decisionplane.utils.files import check_file_type, write_file


class PairSeparability(NamedTuple):
    """The separability of two classes, without the others.

    Attributes
    ----------
    classes : tuple
        The two classes.
    verdict : {"separable", "not_separable", "undecided"}
        The verdict for this pair.
    samples : int
        The number of rows in the two classes.
    chance_of_separation : float
        Cover's probability that random labels on these samples are separable.
    margin : float or None
        The maximum margin, in the units of the data; None if the pair is not separable or it cannot be measured.
    complexity : ComplexityMeasures
        Ho and Basu's measures for this pair.
    planes : LinearPredictor
        For a separable pair, the maximum-margin plane, or else the proved plane. For others, the plane of Smith's
        linear program.
    """

    classes: tuple[Any, Any]
    verdict: Verdict
    samples: int
    chance_of_separation: float
    margin: float | None
    complexity: ComplexityMeasures
    planes: LinearPredictor


@dataclass(frozen=True, eq=False, repr=False)
class SeparabilityAnalysis:
    """A separability verdict with its proof, and the analyses that follow from it.

    The verdict and its proof are computed at once. Every other analysis is computed on first access, with its own
    budget of `effort` seconds. It is None if it does not apply, exceeds that budget, or is beyond floating point.

    Attributes
    ----------
    verdict : {"separable", "not_separable", "undecided"}
        Whether a plane, or for more than two classes a linear machine, separates the classes. "undecided" means that
        the search exceeded `effort`.
    classes : ndarray of shape (n_classes,)
        The sorted class labels.
    data : Dataset
        The table that was analysed.
    coef : ndarray of shape (n_features,) or (n_classes, n_features), or None
        The weights of the separating plane, or of each class's plane, in the units of the data.
    intercept : float, ndarray of shape (n_classes,), or None
        The matching offsets. For two classes, ``X @ coef + intercept`` is positive exactly for the second class.
    razor_thin : bool
        Whether the separation depends on the last digits of the values. `coef` may then be only a rounding of the
        exact plane in the certificate.
    witness : Witness or None
        Samples that prove that the classes are not separable.
    conflicts : ndarray of shape (n_pairs, 2) or None
        The indices of equal rows with different classes.
    samples, features : int
        The numbers of rows and of features.
    independent_samples : int
        The number of samples when the rows of one group and class, or without groups equal rows, count once.
    samples_per_feature : float
        `independent_samples` divided by `features`.
    rank : int
        The numerical rank of the centred table; for sparse or razor-thin data, its largest possible value.
    chance_of_separation : float
        Cover's probability that random labels are separable by a plane with `rank` + 1 parameters.
    shuffled : PermutedSeparability or None
        The fraction of label permutations that are separable. None where Cover's formula applies.
    separation : {"complete", "quasi-complete", "overlap"} or None
        The kind of separation. It is quasi-complete if a plane misclassifies no sample but passes through some.
    tied_rows : ndarray of shape (n_tied,) or None
        The rows that lie on every plane that misclassifies no sample.
    variables : SeparatingVariables or None
        A small set of features that separates as much as all features do.
    widest : MaxMarginPlane or None
        The maximum-margin plane of two separable classes.
    margins : ndarray of shape (n_samples,) or None
        Each sample's signed distance to the boundary; with more than two classes, the minimum over its pairs.
    margin_distribution : dict or None
        A `MarginSummary` of `margins` for each class.
    complexity : ComplexityMeasures or None
        Ho and Basu's measures, averaged over the pairs of classes.
    suspects : ndarray of shape (n_suspects,) or None
        Rows whose removal makes the classes separable, the most suspect first.
    pairs : list of PairSeparability or None
        The analysis of each pair of classes.
    against_rest : dict or None
        For each class, the verdict on separating it from all other classes.
    passes : int
        The number of times that the table has been read.
    """

    data: Dataset
    classes: Labels
    problem: SeparabilityProblem
    proof: Proof
    numerical_rank: int
    part_budget_seconds: float

    @property
    def verdict(self) -> Verdict:
        """Whether the classes are separable, not separable, or undecided within the budget."""
        return self.proof.verdict

    @property
    def passes(self) -> int:
        """The number of times that the table has been read so far."""
        return 1

    @property
    def samples(self) -> int:
        """The number of rows."""
        return len(self.problem.labels)

    @property
    def features(self) -> int:
        """The number of features."""
        return int(self.problem.X.shape[1])

    @property
    def independent_samples(self) -> int:
        """The number of sampling units."""
        return int(self._sampling_unit_ids.max()) + 1

    @property
    def rank(self) -> int:
        """The numerical rank of the centred table; for sparse or razor-thin data, its largest possible value."""
        # A plane that depends on rounding errors can use every column, whatever the numerical rank.
        if self.razor_thin or is_sparse(self.problem.X):
            return min(self.samples - 1, self.features)
        return self.numerical_rank

    @property
    def samples_per_feature(self) -> float:
        """The number of independent samples per feature."""
        return self.independent_samples / self.features

    @property
    def chance_of_separation(self) -> float:
        """Cover's probability that random labels on the independent samples are separable."""
        return chance_of_separation(self.independent_samples, self.rank + 1)

    @property
    def coef(self) -> Floats | None:
        """The weights of the separating plane, or one row per class for more than two classes."""
        return None if self._float_coefficients is None else self._float_coefficients[..., :-1]

    @property
    def intercept(self) -> Floats | float | None:
        """The offset of the separating plane, or one per class for more than two classes."""
        return None if self._float_coefficients is None else self._float_coefficients.T[-1]

    @cached_property
    def shuffled(self) -> PermutedSeparability | None:
        """The fraction of label permutations that are separable; None where Cover's formula applies."""
        return estimate_permuted_separability(
            self.problem, self._sampling_unit_ids, self.rank, self.part_budget_seconds
        )

    @cached_property
    def razor_thin(self) -> bool:
        """Whether the separation depends on the last digits of the values."""
        coefficient_matrix = self.proof.coefficient_matrix
        return coefficient_matrix is not None and self.problem.has_negligible_margin(coefficient_matrix)

    @cached_property
    def witness(self) -> Witness | None:
        """The proof of non-separability; None for other verdicts."""
        if self.verdict != "not_separable":
            return None
        return Witness.from_proof(self.problem, self.proof, self.data.row_names, self.classes)

    @cached_property
    def conflicts(self) -> Ints | None:
        """The index pairs of equal rows with different classes."""
        return find_conflicting_pairs(self.problem)

    @property
    def separation(self) -> Literal["complete", "quasi-complete", "overlap"] | None:
        """The kind of separation."""
        if self.verdict == "separable":
            return "complete"
        if self._tied_constraints is None:
            return None
        return "overlap" if self._tied_constraints.coefficient_matrix is None else "quasi-complete"

    @property
    def tied_rows(self) -> Ints | None:
        """The rows that lie on every plane that misclassifies no sample."""
        if self.verdict == "separable":
            return np.zeros(0, np.intp)
        if self._tied_constraints is None:
            return None
        return np.flatnonzero(self._tied_constraints.is_tied.reshape(self.samples, -1).any(axis=1))

    @cached_property
    def variables(self) -> SeparatingVariables | None:
        """A small set of features that gives the same complete or quasi-complete separation as all features."""
        ties = self._tied_constraints
        coefficient_matrix = self.proof.coefficient_matrix if ties is None else ties.coefficient_matrix
        if coefficient_matrix is None:
            return None
        return find_separating_variables(
            self.problem,
            coefficient_matrix,
            is_tied=None if ties is None else ties.is_tied,
            feature_names=self.data.column_names,
            budget_seconds=self.part_budget_seconds,
        )

    @cached_property
    def widest(self) -> MaxMarginPlane | None:
        """The maximum-margin plane of two separable classes."""
        planes = self.proof.planes
        if planes is None or len(self.classes) > 2:
            return None
        return self._run_within_budget(lambda budget: fit_max_margin_plane(self.problem, planes, budget))

    @cached_property
    def margins(self) -> Floats | None:
        """Each sample's smallest signed distance to the planes between its class and the other classes."""
        if self.pairs is None:
            return None
        labels = self.problem.labels
        margins = np.full(self.samples, np.inf)
        for (first_class, second_class), pair in zip(self._class_pairs, self.pairs, strict=True):
            planes = pair.planes
            if len(self.classes) == 2 and self._planes_without_suspects is not None:
                planes = self._planes_without_suspects
            if planes.weights.any():
                rows = np.flatnonzero((labels == first_class) | (labels == second_class))
                binary_labels = (labels[rows] == second_class).astype(np.intp)
                distances = planes.compute_signed_distance(planes.compute_scores(self.problem.X[rows]), binary_labels)
                margins[rows] = np.minimum(margins[rows], distances)
        # Floating point may be unable to reproduce a separation that has been proved.
        matches_verdict = self.verdict != "separable" or (margins > 0).all()
        return margins if matches_verdict and np.isfinite(margins).all() else None

    @cached_property
    def margin_distribution(self) -> dict[Any, MarginSummary] | None:
        """A summary of `margins` for each class."""
        if self.margins is None:
            return None
        return {
            class_name: MarginSummary.from_margins(self.margins[self.problem.labels == class_index])
            for class_index, class_name in enumerate(self.classes.tolist())
        }

    @cached_property
    def pairs(self) -> list[PairSeparability] | None:
        """The analysis of each pair of classes."""
        return self._run_within_budget(lambda budget: [self._analyse_pair(pair, budget) for pair in self._class_pairs])

    @cached_property
    def against_rest(self) -> dict[Any, Verdict] | None:
        """For each class, the verdict on separating it from all other classes."""
        if len(self.classes) == 2:
            return dict.fromkeys(self.classes.tolist(), self.verdict)
        return self._run_within_budget(self._prove_one_versus_rest)

    @property
    def complexity(self) -> ComplexityMeasures | None:
        """Ho and Basu's measures, averaged over the pairs of classes."""
        if self.verdict == "separable":
            return ComplexityMeasures()
        if not self.pairs:
            return None
        return ComplexityMeasures(*np.mean([pair.complexity for pair in self.pairs], axis=0).tolist())

    @cached_property
    def suspects(self) -> Ints | None:
        """Rows whose removal makes the classes separable, the most suspect first."""
        if self.verdict == "separable":
            return np.zeros(0, np.intp)
        if self.verdict == "undecided":
            return None
        return self._run_within_budget(lambda budget: find_rows_to_remove(self.problem, budget))

    def to_json(self) -> str:
        """Return the certificate of the verdict.

        Returns
        -------
        certificate : str
            JSON text in the format of docs/certificate-format.md.

        Raises
        ------
        InputError
            If the verdict is "undecided".
        """
        if self.proof.coefficient_matrix is not None:
            return serialize_planes_certificate(self.data, _format_labels(self.classes), self.proof.coefficient_matrix)
        if self.witness is None:
            raise InputError("The verdict is undecided, so there is no certificate.")
        # In a chunked analysis, `witness.rows` are indices into the full table and not into `problem.X`.
        rows, _, _ = self.problem.constraints.decode_indices(np.sort(self.proof.support))
        return serialize_witness_certificate(
            self.data,
            points=to_dense(self.problem.X[rows]),
            classes=_format_labels(self.witness.classes),
            other_classes=_format_labels(self.witness.rivals),
        )

    def save(self, path: str | PathLike[str], *, overwrite: bool = False) -> None:
        """Write the certificate, which `verify_certificate` and `decisionplane verify` check.

        Parameters
        ----------
        path : str or path-like
            The JSON file to write. An earlier certificate is replaced.
        overwrite : bool, default=False
            Whether to replace a file that is not a certificate.

        Raises
        ------
        InputError
            If the verdict is "undecided", or if `path` is another kind of file and `overwrite` is False.
        """
        if not overwrite:
            check_file_type(Path(path), FORMAT, "a certificate")
        write_file(Path(path), self.to_json())

    @property
    def _class_pairs(self) -> list[tuple[int, int]]:
        return list(combinations(range(len(self.classes)), 2))

    @cached_property
    def _sampling_unit_ids(self) -> Ints:
        """Each row's sampling unit: the rows of one class within a group or, without groups, equal rows."""
        groups = compute_point_hashes(self.problem.X) if self.data.groups is None else self.data.groups
        return SampleDesign(self.problem.labels, encode_values(groups)).sampling_unit_ids

    @cached_property
    def _float_coefficients(self) -> Floats | None:
        """The proved coefficient matrix in floats; for two classes, only the row of the second class."""
        coefficients = self.proof.coefficient_matrix
        if coefficients is None or self.proof.planes is None:
            return None
        if coefficients.dtype == object:
            coefficients = to_coefficient_matrix(self.proof.planes)
        return coefficients[1] if len(coefficients) == 2 else coefficients

    @cached_property
    def _tied_constraints(self) -> TiedConstraints | None:
        if self.verdict != "not_separable":
            return None
        return self._run_within_budget(lambda budget: find_tied_constraints(self.problem, self.proof, budget))

    @cached_property
    def _planes_without_suspects(self) -> LinearPredictor | None:
        """The maximum-margin plane of two classes after removing `suspects`; None if there are none to remove."""
        if self.suspects is None or not len(self.suspects):
            return None
        subproblem = self.problem.select_rows(np.delete(np.arange(self.samples), self.suspects))
        if subproblem.n_classes != 2:
            return None
        planes = try_prove(subproblem, WorkBudget(self.part_budget_seconds)).planes
        if planes is None:
            return None
        max_margin_plane = self._run_within_budget(lambda budget: fit_max_margin_plane(subproblem, planes, budget))
        return max_margin_plane.planes if max_margin_plane else None

    def _analyse_pair(self, class_pair: tuple[int, int], budget: WorkBudget) -> PairSeparability:
        """Return the analysis of the two classes whose indices are in `class_pair`."""
        if len(self.classes) > 2:
            row_mask = np.isin(self.problem.labels, class_pair)
            problem = self.problem.select_rows(row_mask)
            reparametrization = whiten_within_budget(problem.X, budget)
            proof = prove_verdict(problem, budget, reparametrization)
            unit_count = len(np.unique(self._sampling_unit_ids[row_mask]))
            chance = chance_of_separation(unit_count, reparametrization.sample_operator.shape[1])
            max_margin_plane = fit_max_margin_plane(problem, proof.planes, budget) if proof.planes else None
        else:
            problem = self.problem
            proof = self.proof
            chance = self.chance_of_separation
            max_margin_plane = self.widest
        if proof.planes:
            complexity = ComplexityMeasures()
            planes = max_margin_plane.planes if max_margin_plane else proof.planes
        else:
            solution = solve_smith_program(problem, budget)
            complexity = compute_complexity(problem, solution)
            planes = solution.planes
        return PairSeparability(
            classes=tuple(self.classes[list(class_pair)].tolist()),
            verdict=proof.verdict,
            samples=len(problem.labels),
            chance_of_separation=chance,
            margin=max_margin_plane.margin if max_margin_plane else None,
            complexity=complexity,
            planes=planes,
        )

    def _prove_one_versus_rest(self, budget: WorkBudget) -> dict[Any, Verdict]:
        """Return each class's verdict against all other classes, with one whitening of the table for all of them."""
        reparametrization = whiten_within_budget(self.problem.X, budget)
        verdicts = {}
        for class_index, class_name in enumerate(self.classes.tolist()):
            binary_labels = (self.problem.labels == class_index).astype(np.intp)
            problem = SeparabilityProblem(self.problem.X, binary_labels, n_classes=2)
            verdicts[class_name] = prove_verdict(problem, budget, reparametrization).verdict
        return verdicts

    def _run_within_budget[T](self, function: Callable[[WorkBudget], T]) -> T | None:
        """Return the result of `function` on a new budget of `part_budget_seconds`, or None if it exceeds that."""
        try:
            return function(WorkBudget(self.part_budget_seconds))
        except BudgetExceededError:
            return None


def analyse_separability(
    data: Dataset, classes: Labels, labels: Ints, budget_seconds: float, part_budget_seconds: float
) -> SeparabilityAnalysis:
    """Return the analysis of `data`, which must have no missing values. `labels` are indices into `classes`.

    `budget_seconds` limits the proof of the verdict, and `part_budget_seconds` each analysis that is computed later.
    """
    problem = SeparabilityProblem(data.X, labels, len(classes))
    reparametrization = reparametrize_whitened(data.X)
    return SeparabilityAnalysis(
        data=data,
        classes=classes,
        problem=problem,
        proof=try_prove(problem, WorkBudget(budget_seconds), reparametrization),
        numerical_rank=reparametrization.sample_operator.shape[1] - 1,
        part_budget_seconds=part_budget_seconds,
    )


def _format_labels(labels: Labels) -> list[str]:
    return list(map(str, labels.tolist()))
