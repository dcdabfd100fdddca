"""The command as a whole."""

import subprocess
import sys
from types import SimpleNamespace


def test_help_loads_no_heavy_library():
    script = "import sys, leanplex.cli.main; print(*sys.modules)"
    loaded = subprocess.run(
        [sys.executable, "-c", script], capture_output=True, text=True, check=True
    )
    assert "typer" in loaded.stdout.split()
    assert not {"numpy", "pandas", "keras", "matplotlib"} & set(loaded.stdout.split())


def test_a_log_shows_the_progress_of_a_long_step(capsys, monkeypatch):
    from leanplex.cli import printing

    monkeypatch.setattr(printing, "QUIET_SECONDS", -1)
    monkeypatch.setattr(printing, "time", SimpleNamespace(monotonic=iter(range(0, 20, 4)).__next__))
    assert list(printing.show_progress(range(3), "Training")) == [0, 1, 2]
    assert capsys.readouterr().err == "Training: 1 of 3, about 16 s left\n"
