"""The image that containers/Dockerfile builds."""

import shutil

import pytest

pytestmark = pytest.mark.slow

# No such user, no network, and nowhere to write but /tmp.
STRANGER = [
    "docker",
    "run",
    "--rm",
    "--user=4321:4321",
    "--network=none",
    "--read-only",
    "--tmpfs=/tmp",
]


def test_any_user_can_start_the_libraries_that_keep_caches(run, image):
    script = "import leanplex.imputation.backend, matplotlib.pyplot; print('ready')"
    assert run(*STRANGER, image, "python", "-c", script) == "ready\n"


def test_a_copied_launcher_hands_over_to_the_images_program(run, image, root, tmp_path):
    copy = shutil.copytree(root / "bin", tmp_path / "bin")
    script = "PATH=/nextflow-bin:$PATH; command -v leanplex; leanplex --version"

    lines = run(
        *STRANGER, f"--volume={copy}:/nextflow-bin", image, "bash", "-c", script
    ).splitlines()

    assert lines[0] == "/nextflow-bin/leanplex"
    assert lines[1].startswith("leanplex 0.")


def test_everything_in_it_is_pinned(run, image, root):
    def pins(text):
        return {line.split(" ")[0].lower().replace("_", "-") for line in text.splitlines()}

    installed = pins(run(*STRANGER, image, "pip", "freeze"))
    assert installed - pins((root / "constraints.txt").read_text()) == {"leanplex"}
