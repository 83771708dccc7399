"""What the audit of a study's design found."""

from dataclasses import dataclass
from typing import Literal

type Role = Literal[
    "unit", "pairing", "batch", "order", "covariate", "outcome", "identifier", "constant", "clusters", "series"
]
type Action = Literal["none", "grouped", "tested", "adjusted"]


@dataclass(frozen=True)
class AuditFinding:
    """The role of one factor in the design of a study, and what the study did about it.

    Attributes
    ----------
    column : str or None
        The name of the column. None for clusters of similar rows, which no column names.
    role : str
        "unit", "pairing", "batch", "order", "covariate", "outcome", "identifier" or "constant" for a column;
        "clusters" for similar rows, and "series" for analogue series.
    action : str
        "grouped" if the rows of each level stayed in one fold, "tested" if the classes were tested again with the
        factor respected, "adjusted" if the headline was also reweighted, and otherwise "none".
    p_value : float or None
        The p-value of the difference between the classes with the factor respected. None if `action` is "none".
    class_p_value : float or None
        The p-value of the association of the factor with the class, if that was tested.
    feature_p_value : float or None
        The p-value of its association with the measurements within the classes, if that was tested.
    level_count : int or None
        The number of levels, clusters or series. None for a continuous factor.
    is_confounding : bool
        Whether the difference between the classes may be due to the factor alone.
    is_ambiguous : bool
        Whether the column repeats the class, and neither its values nor its name tell an outcome from a batch.
    """

    column: str | None
    role: Role
    action: Action = "none"
    p_value: float | None = None
    class_p_value: float | None = None
    feature_p_value: float | None = None
    level_count: int | None = None
    is_confounding: bool = False
    is_ambiguous: bool = False
