"""The properties of a table's columns other than their names, which new samples must match."""

from dataclasses import dataclass, replace

import numpy as np

from decisionplane.data.axis import is_continuous
from decisionplane.utils.arrays import Floats, Mask, impute_means, normalise_columns

INVERTED_SPECTRUM_MESSAGE = "upside down against the training spectra, as transmittance is against absorbance"
_MAX_SAMPLED_ROWS = 500
_REFERENCE_DECIMALS = 6
_MAX_INVERTED_CORRELATION = -0.6


@dataclass(frozen=True, eq=False)
class Schema:
    """The units and the origin of a table's features. An empty or None field is unknown.

    Attributes
    ----------
    axis_units : str
        The unit of the spectral axis, such as "nm".
    units : tuple of str
        The unit of the values in each column.
    bin_width : float or None
        If set, the columns are bins of a mass spectrum whose base peak is 100, and an absent bin is 0.
    fingerprint : str or None
        If set, the columns are the bits of this fingerprint.
    structure_column : str or None
        The name of the column of structures from which the fingerprint was computed.
    missing_markers : tuple of str
        Further cell texts that denote a missing value in the user's files.
    is_continuous : bool
        Whether the columns sample a curve, so that points between them can be interpolated.
    reference_spectrum : ndarray of shape (n_features,) or None
        The mean of the normalised training spectra, centred and of unit norm, if all correlate positively with it.
    is_standardised : bool
        Whether fingerprints and substructure classes are those of parents, as opposed to the structures as written.
    """

    axis_units: str = ""
    units: tuple[str, ...] = ()
    bin_width: float | None = None
    fingerprint: str | None = None
    structure_column: str | None = None
    missing_markers: tuple[str, ...] = ()
    is_continuous: bool = False
    reference_spectrum: Floats | None = None
    is_standardised: bool = False

    def fit_spectral_properties(self, X: Floats, axis: Floats | None) -> Schema:
        """Return the schema with `is_continuous` and `reference_spectrum` estimated from the training rows `X`."""
        if axis is None or self.bin_width:
            return self
        stride = 1 + len(X) // _MAX_SAMPLED_ROWS
        sample = impute_means(X[::stride], axis=1)
        if len(sample) < 2 or not is_continuous(sample, axis):
            return self
        spectra = normalise_columns(sample.T)
        mean_spectrum = normalise_columns(spectra.mean(axis=1, keepdims=True))[:, 0]
        is_representative = (mean_spectrum @ spectra).min() > 0
        reference_spectrum = mean_spectrum.round(_REFERENCE_DECIMALS) if is_representative else None
        return replace(self, is_continuous=True, reference_spectrum=reference_spectrum)

    def is_inverted(self, X: Floats) -> Mask:
        """Return a mask of the rows of `X` that have a strong negative correlation with `reference_spectrum`."""
        if self.reference_spectrum is None:
            return np.zeros(X.shape[0], bool)
        with np.errstate(all="ignore"):
            correlations = self.reference_spectrum @ normalise_columns(impute_means(X, axis=1).T)
            return np.asarray(correlations < _MAX_INVERTED_CORRELATION)

    def take_columns(self, columns: list[int]) -> Schema:
        """Return the schema with the `units` of the indices `columns`."""
        return replace(self, units=tuple(self.units[column] for column in columns)) if self.units else self
