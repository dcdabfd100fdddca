"""Output folders appear whole, and cost the user no file."""

import subprocess
import sys

import pytest

from leanplex import InputError
from leanplex.io.output.folder import file_name, files_under, output_folder


def write(out, *names, inputs=(), command="impute", fail=False):
    with output_folder(out, command, writes=["tables"], inputs=inputs, settings={}) as folder:
        (folder / "tables").mkdir()
        for name in names:
            (folder / "tables" / name).write_text(name)
        if fail:
            raise OSError("No space left on device")


def held(folder):
    return sorted(map(str, files_under(folder)))


def test_a_rerun_leaves_no_stale_file_and_keeps_the_users_own(tmp_path):
    write(tmp_path, "a", "b")
    (tmp_path / "notes.txt").write_text("mine")
    write(tmp_path, "b", "c")
    assert held(tmp_path) == ["notes.txt", "run.json", "tables/b", "tables/c"]


def test_a_failure_leaves_things_as_they_were(tmp_path):
    with pytest.raises(OSError, match="No space"):
        write(tmp_path / "out", "a", fail=True)
    assert not list(tmp_path.iterdir())
    write(tmp_path / "out", "a")
    with pytest.raises(OSError, match="No space"):
        write(tmp_path / "out", "b", fail=True)
    assert held(tmp_path) == ["out/run.json", "out/tables/a"]


def test_a_killed_run_leaves_no_output_and_the_next_clears_up(tmp_path):
    script = f"""
import os
from leanplex.io.output.folder import output_folder
out = {str(tmp_path / "out")!r}
with output_folder(out, "impute", writes=[], inputs=[], settings={{}}) as folder:
    (folder / "half.csv").write_text("1,")
    os.kill(os.getpid(), 9)
"""
    assert subprocess.run([sys.executable, "-c", script], check=False).returncode == -9
    assert not (tmp_path / "out").exists()
    write(tmp_path / "out", "a")
    assert held(tmp_path) == ["out/run.json", "out/tables/a"]


def test_inputs_are_never_overwritten_even_through_a_link(tmp_path):
    write(tmp_path / "out", "a")
    (tmp_path / "link").symlink_to(tmp_path / "out")
    for given in (tmp_path / "out/tables/a", tmp_path / "link/tables/a", tmp_path / "link"):
        with pytest.raises(InputError, match="would overwrite"):
            write(tmp_path / "out", "b", inputs=[given])
    assert held(tmp_path / "out") == ["run.json", "tables/a"]


def test_other_peoples_files_and_other_commands_results_are_not_replaced(tmp_path):
    write(tmp_path, "a")
    with pytest.raises(InputError, match="results of `leanplex impute`"):
        write(tmp_path, "a", command="repair")
    (tmp_path / "tables/b").write_text("mine")
    with pytest.raises(InputError, match="not written by Leanplex"):
        write(tmp_path, "b")


def test_two_runs_cannot_share_a_folder(tmp_path):
    first = output_folder(tmp_path, "impute", writes=[], inputs=[], settings={})
    with first, pytest.raises(InputError, match="Another run"):
        write(tmp_path, "a")


def test_any_name_is_one_file_name():
    assert [file_name(name) for name in ("../a", "..%2Fa", "a b$(x)")] == [
        "..%2Fa",
        "..%252Fa",
        "a b$(x)",
    ]


def test_what_nfs_shows_of_an_open_working_file_is_no_result(tmp_path):
    write(tmp_path, "a", ".nfs00000001")
    assert [path.name for path in (tmp_path / "tables").iterdir()] == ["a"]
