"""The independent check of a certificate, in exact arithmetic. It imports nothing from decisionplane.

A sample is a class name and a list of floats, each of which represents its shortest decimal. A linear machine gives
each class the score weights . x + offset. A margin is the score of a sample's class minus that of another class. The
classes are separable if some linear machine makes every margin strictly positive.
"""

from collections.abc import Iterable, Mapping, Sequence
from decimal import MAX_EMAX, MIN_EMIN, Context, Decimal, Inexact, InvalidOperation, localcontext
from operator import mul
from typing import Any

from flint import fmpq, fmpq_mat

type Sample = tuple[str, Sequence[float]]

# An operation whose result would have to be rounded raises Inexact.
_EXACT_CONTEXT = Context(prec=200_000, Emin=MIN_EMIN, Emax=MAX_EMAX, traps=[Inexact, InvalidOperation])


class InvalidCertificateError(Exception):
    """Raised if a certificate does not prove its verdict. `row_index` is the sample that refutes it, if any."""

    def __init__(self, reason: str, row_index: int | None = None) -> None:
        super().__init__(reason)
        self.row_index = row_index


def check_planes(planes: Sequence[Mapping[str, Any]], samples: Iterable[Sample]) -> None:
    """Check that the linear machine `planes` gives every sample strictly positive margins."""
    with localcontext(_EXACT_CONTEXT):
        by_class = {plane["class"]: ([*map(Decimal, plane["weights"])], Decimal(plane["offset"])) for plane in planes}
        if not all(number.is_finite() for weights, offset in by_class.values() for number in (*weights, offset)):
            raise InvalidCertificateError("a plane holds a number that is not finite")
        unseen_classes = set(by_class)
        for row, (name, values) in enumerate(samples):
            x = [*map(Decimal, map(repr, values))]
            if name not in by_class or any(len(weights) != len(x) for weights, _ in by_class.values()):
                raise InvalidCertificateError(f"there is no plane of the right length for its class, '{name}'", row)
            scores = {k: sum(map(mul, weights, x, strict=True), offset) for k, (weights, offset) in by_class.items()}
            if not all(scores[name] > score for k, score in scores.items() if k != name):
                raise InvalidCertificateError(f"it is not strictly on the side of its class, '{name}'", row)
            unseen_classes.discard(name)
    if unseen_classes:
        raise InvalidCertificateError(f"no sample has the class '{min(unseen_classes)}'")


def check_witness(witness: Sequence[Mapping[str, Any]], samples: Iterable[Sample]) -> list[int]:
    """Check that no linear machine separates `witness`, and return the row index in `samples` of each member.

    If a non-negative, non-zero combination of the margins is 0 for every machine, they cannot all be positive.
    """
    members = [(entry["class"], tuple(map(float, entry["values"]))) for entry in witness]
    expected = set(members)
    row_by_member: dict[Sample, int] = {}
    classes: set[str] = set()
    for row, (name, values) in enumerate(samples):
        classes.add(name)
        if (sample := (name, tuple(values))) in expected:
            row_by_member.setdefault(sample, row)
    if not members or len(row_by_member) < len(expected):
        reason = "not every sample of the witness is in the data, with those values and that class"
        raise InvalidCertificateError(reason)
    if any(entry["rival"] not in classes - {entry["class"]} for entry in witness):
        raise InvalidCertificateError("a rival is not another class of the data")

    # A margin is linear in the machine, with coefficients (x, 1) for the sample's class and -(x, 1) for the other.
    witness_classes = sorted({entry[key] for entry in witness for key in ("class", "rival")})
    margin_rows = []
    for (name, values), entry in zip(members, witness, strict=True):
        x = [fmpq(*Decimal(repr(value)).as_integer_ratio()) for value in (*values, 1.0)]
        margin_rows.append([((k == name) - (k == entry["rival"])) * value for k in witness_classes for value in x])
    null_space, nullity = fmpq_mat(margin_rows).transpose().numer_denom()[0].nullspace()
    weights = [null_space[index, 0] for index in range(len(members))]
    if nullity != 1 or min(weights) < 0 < max(weights):
        reason = "the witness has no single set of weights, none negative, under which its classes meet"
        raise InvalidCertificateError(reason)
    return [row_by_member[member] for member in members]
