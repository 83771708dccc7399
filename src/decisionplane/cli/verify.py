"""The `verify` command."""

from pathlib import Path
from typing import Any

from decisionplane.api.verification import verify_certificate


def run_verify_command(certificate_path: Path, data_path: Path, read_options: dict[str, Any]) -> bool:
    """Print and return whether the certificate holds for the table at `data_path`."""
    verification = verify_certificate(certificate_path, data_path, **read_options)
    if verification.holds:
        print(f"The certificate holds: {verification.verdict}. In {data_path.name}, {verification.reason}.")
    else:
        print(
            f"The certificate FAILS for {data_path.name}: {verification.reason}. "
            "That proves nothing about the data either way."
        )
    return verification.holds
