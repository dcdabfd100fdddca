"""Output folders appear whole, and cost the user no file."""

import json
import os
import subprocess
import sys

import pytest

from leanplex import InputError
from leanplex.io.output.folder import file_name, files_under, output_folder


def write(out, *names, inputs=(), command="impute", top="tables", text="", then=None, **options):
    with output_folder(
        out, command, writes=[top, "report.html"], inputs=inputs, settings={}, **options
    ) as folder:
        (folder / top).mkdir()
        for name in names:
            (folder / top / name).write_text(name + text)
        if top == "quantification":
            (folder / "report.html").write_text(str([names, then]))
        if then:
            then()


def fail():
    raise OSError("No space left on device")


def as_released(out):
    """Version 0.1 recorded neither the input nor checksums."""
    record = json.loads((out / "run.json").read_text())
    del record["input"], record["checksums"]
    (out / "run.json").write_text(json.dumps(record))


def held(folder):
    return sorted(map(str, files_under(folder)))


def test_overwriting_leaves_no_stale_file_and_keeps_the_users_own(tmp_path):
    write(tmp_path, "a", "b")
    (tmp_path / "notes.txt").write_text("mine")
    with pytest.raises(InputError, match=r"tables/a, which this run does not write.*--overwrite"):
        write(tmp_path, "b", "c")
    assert held(tmp_path) == ["notes.txt", "run.json", "tables/a", "tables/b"]
    write(tmp_path, "b", "c", overwrite=True)
    assert held(tmp_path) == ["notes.txt", "run.json", "tables/b", "tables/c"]


@pytest.mark.parametrize("top", ["tables", "quantification"])
def test_only_a_rerun_on_the_same_input_replaces_a_result(top, tmp_path):
    out, model = tmp_path / "out", tmp_path / "model.leanplex"
    write(out, "a", top=top, inputs=[model, tmp_path / "batch1"])
    write(out, "a", top=top, inputs=[model, tmp_path / "batch1"], text="with other options")
    for other in (tmp_path / "batch2", {"a table": "in memory"}):
        with pytest.raises(InputError, match=f"has {top}/a from .*batch1"):
            write(out, "a", top=top, inputs=[model, other])
    write(out, "a", "b", top=top, inputs=[tmp_path / "both"], text="with other options")
    assert (out / top / "a").read_text() == "awith other options"


@pytest.mark.parametrize("released", [False, True])
@pytest.mark.parametrize("while_it_runs", [False, True])
def test_an_edited_file_is_kept_unless_overwritten(released, while_it_runs, tmp_path):
    def edit():
        (table := tmp_path / "tables/a").write_text("b")
        os.utime(table, (0, table.stat().st_mtime + released))

    write(tmp_path, "a")
    if released:
        as_released(tmp_path)
    if not while_it_runs:
        edit()
    with pytest.raises(InputError, match="tables/a changed since"):
        write(tmp_path, "a", then=edit)
    assert (tmp_path / "tables/a").read_text() == "b"
    write(tmp_path, "a", overwrite=True)
    assert (tmp_path / "tables/a").read_text() == "a"


def test_a_released_versions_folder_takes_a_rerun_but_no_other_tables(tmp_path):
    write(tmp_path, "a", top="quantification")
    as_released(tmp_path)
    with pytest.raises(InputError, match="not on record"):
        write(tmp_path, "a", top="quantification", text="of another batch")
    write(tmp_path, "a", top="quantification", then=list)
    assert "list" in (tmp_path / "report.html").read_text()


def test_what_a_file_manager_leaves_blocks_nothing(tmp_path):
    write(tmp_path, "a")
    for name in (".DS_Store", "tables/.DS_Store", "tables/._a", "tables/Thumbs.db", "tables/~$a"):
        (tmp_path / name).touch()
    write(tmp_path, "a", "b")
    assert "tables/b" in held(tmp_path)


@pytest.mark.parametrize("name", ["loop", "loop/out", "file", "file/out"])
def test_a_path_that_cannot_be_a_folder_is_a_mistake(name, tmp_path):
    (tmp_path / "loop").symlink_to("loop")
    (tmp_path / "file").touch()
    with pytest.raises(InputError, match="folder"):
        write(tmp_path / name, "a")


def test_a_record_cannot_name_files_outside_its_folder(tmp_path):
    write(tmp_path / "out", "a")
    (tmp_path / "mine").touch()
    (tmp_path / "out/run.json").write_text('{"command": "impute", "files": ["tables/../../mine"]}')
    with pytest.raises(InputError, match=r"run\.json would be overwritten"):
        write(tmp_path / "out", "a", overwrite=True)
    assert (tmp_path / "mine").exists()


def test_a_failure_leaves_things_as_they_were(tmp_path):
    with pytest.raises(OSError, match="No space"):
        write(tmp_path / "out", "a", then=fail)
    assert not list(tmp_path.iterdir())
    write(tmp_path / "out", "a")
    with pytest.raises(OSError, match="No space"):
        write(tmp_path / "out", "b", then=fail)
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
            write(tmp_path / "out", "b", inputs=[given], overwrite=True)
    assert held(tmp_path / "out") == ["run.json", "tables/a"]


def test_other_peoples_files_and_other_commands_results_are_not_replaced(tmp_path):
    write(tmp_path, "a")
    with pytest.raises(InputError, match="results of `leanplex impute`"):
        write(tmp_path, "a", command="repair")
    write(tmp_path, "a", command="repair", overwrite=True)
    (tmp_path / "tables/b").write_text("mine")
    with pytest.raises(InputError, match="not written by Leanplex"):
        write(tmp_path, "b", overwrite=True)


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
