"""The public `verify_certificate` function."""

from os import PathLike
from pathlib import Path
from typing import Any

from decisionplane.api.inputs import load_exact_dataset, open_chunked_table
from decisionplane.data.chunked.summary import summarise_table
from decisionplane.separability.certificate import ChunkReader, Verification, check_certificate, read_certificate


def verify_certificate(certificate: str | PathLike[str], X: Any, y: Any = None, **read_options: Any) -> Verification:
    """Check a certificate against data in exact arithmetic.

    The order of the rows and of named columns does not matter.

    Parameters
    ----------
    certificate : str or path
        A file written by `SeparabilityResult.save` or by the `separable` command.
    X : array-like, sparse matrix or data frame of shape (n_samples, n_features), Dataset or path
        The samples, as for `check_separability`. A file is read with the class column, and without the ignored
        columns, that the certificate names.
    y : array-like of shape (n_samples,), default=None
        The class labels. It must be None if `X` is a `Dataset` or a path.
    **read_options
        Further options of `read`, used if `X` is a path.

    Returns
    -------
    Verification
        True in a Boolean context if the certificate holds. Its `reason` says why, or why not.
    """
    document = read_certificate(Path(certificate))
    # The certificate lists the numeric metadata among its ignored columns, so no other column may be set aside.
    read_options = {"label": document["label"], "ignore": document["ignored"], "features": "none"} | read_options
    read_options["uses_format_1_rules"] = document.get("format_version") == 1
    table = open_chunked_table(X, y, **read_options)
    if table is None:
        return check_certificate(document, load_exact_dataset(X, y, **read_options))
    # This pass raises InputError for invalid data, which would otherwise be reported as a failed certificate.
    sample_count = int(summarise_table(table).class_counts.sum())
    return check_certificate(document, table.metadata, ChunkReader(table.iterate_datasets, sample_count))
