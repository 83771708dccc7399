"""The type that every spectrum reader returns."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from decisionplane.utils.arrays import Floats


@dataclass(frozen=True, eq=False)
class Spectrum:
    """One spectrum, with its points in the order of the file.

    Attributes
    ----------
    name : str
        The title, or "" if the file has none.
    x, y : ndarray of shape (point_count,)
        The positions and the values.
    x_label, y_label : str
        The file's names for the two quantities, such as "1/CM" and "Abs", or "" if it has none.
    is_peak_list : bool
        Whether the points are separate peaks rather than samples of a curve.
    fields : mapping of str to str
        The other header fields, by lower-case name.
    warnings : tuple of str
        Discrepancies with the header that are too small to reject the spectrum for.
    """

    name: str
    x: Floats
    y: Floats
    x_label: str = ""
    y_label: str = ""
    is_peak_list: bool = False
    fields: Mapping[str, str] = field(default_factory=dict)
    warnings: tuple[str, ...] = ()
