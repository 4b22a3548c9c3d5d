"""scripts/setup, with a stand-in for uv that notes how it was called."""

import shutil
import subprocess
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
VERSION = (ROOT / ".python-version").read_text().strip()
UV = f"""#!/bin/sh
echo "$*" >>calls
case "$*" in
  venv*) mkdir -p .venv/bin; cd .venv/bin; echo 'echo Python {VERSION}.1' >python; chmod +x *;;
  *"$FAILING"*) echo "cannot be reached" >&2; exit 2;;
esac
"""


@pytest.fixture
def setup(tmp_path):
    """Runs it in a copy of the project. Gives its exit status, its messages and uv's calls."""
    shutil.copytree(ROOT / "scripts", tmp_path / "scripts")
    for name in (".python-version", "pyproject.toml", "constraints.txt"):
        shutil.copy(ROOT / name, tmp_path)
    programs, calls = tmp_path / "bin", tmp_path / "calls"
    programs.mkdir()

    def run(*extras, gpu=False, failing="nothing"):
        for name, text in {"uv": UV, "nvidia-smi": f"#!/bin/sh\nexit {int(not gpu)}"}.items():
            (programs / name).write_text(text)
            (programs / name).chmod(0o755)
        calls.write_text("")
        done = subprocess.run(
            [tmp_path / "scripts/setup", *extras],
            env={"PATH": f"{programs}:/usr/bin:/bin", "FAILING": failing},
            capture_output=True,
            text=True,
        )
        return done.returncode, done.stderr, calls.read_text().splitlines()

    return run


def test_it_asks_for_the_projects_python_and_the_small_torch_and_compiles_nothing(setup):
    status, _, (venv, torch, project) = setup("test")
    assert status == 0
    assert f"--python {VERSION} " in venv
    assert "--torch-backend cpu" in torch
    assert "--only-binary :all:" in project
    assert project.endswith("--editable .[test]")


def test_where_the_small_torch_cannot_be_reached_the_default_is_installed_quietly(setup):
    status, messages, calls = setup(failing="--torch-backend")
    assert (status, "cannot be reached" in messages) == (0, False)
    assert "--torch-backend" in calls[-2]
    assert "--torch-backend" not in calls[-1]


def test_a_machine_with_a_gpu_gets_the_default_torch(setup):
    assert ["--torch-backend" in call for call in setup(gpu=True)[2]] == [False, False]


def test_it_installs_again_only_after_a_failure_or_a_change(setup, tmp_path):
    assert setup(failing="--editable")[0] != 0
    assert "--editable" in setup()[2][-1]
    assert setup()[2] == []
    (tmp_path / "constraints.txt").write_text("numpy==2\n")
    assert "--editable" in setup()[2][-1]
