"""Runners of the command line."""

import subprocess
import sys

COMMAND = [sys.executable, "-m", "decisionplane"]


def run_command(*arguments, cwd):
    """Run the command line in a subprocess and return the completed process, with its output as text."""
    return subprocess.run([*COMMAND, *arguments], cwd=cwd, capture_output=True, text=True)
