"""The progress bar."""

import pytest

from decisionplane.parallel import progress


@pytest.mark.parametrize(("delay", "expected"), [(-1, True), (1000, False)])
def test_progress_bar_draws_only_stages_longer_than_the_delay(monkeypatch, capsys, delay, expected):
    monkeypatch.setattr(progress, "_DISPLAY_DELAY_SECONDS", delay)
    monkeypatch.setenv("TTY_COMPATIBLE", "1")
    monkeypatch.setenv("TERM", "xterm")
    with progress.show_progress_bar(enabled=True) as on_progress:
        for stage in ("Validation", "Permutations"):
            for completed in range(3):
                on_progress(stage, completed, 2)
    output = capsys.readouterr().err
    assert ("Validation" in output) == ("Permutations" in output) == expected
