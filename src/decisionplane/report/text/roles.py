"""The roles of metadata columns, in the words that `inspect` and the report use."""

from decisionplane.studies.audit.findings import Role

ROLE_TITLES: dict[Role, str] = {
    "unit": "sampling unit",
    "pairing": "pairing",
    "batch": "batch or category",
    "order": "run order or time",
    "covariate": "covariate",
    "outcome": "the class again",
    "identifier": "identifier",
    "constant": "constant",
    "clusters": "possible replicates",
    "series": "sampling unit",
}
