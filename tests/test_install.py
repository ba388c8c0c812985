"""The commands work from a wheel and from a git URL, in a new environment far from the checkout.

The environment links to this one's copies of the dependencies that the project declares, and to no others, so the test
needs no network and still notices one that is undeclared.
"""

import json
import os
import shutil
import subprocess
import sys
import sysconfig
import tomllib
import venv
from importlib.metadata import distribution
from pathlib import Path

import numpy as np
import pytest
from packaging.requirements import Requirement

from tests.conftest import obey_permissions

SOURCES = "pyproject.toml", "README.md", "LICENSE", ".gitignore", "rfibench", "generators", "baselines", "leaderboard"
PIP = sys.executable, "-m", "pip", "--quiet", "--disable-pip-version-check"


def link(requirements, site, done, extras=()):
    for each in map(Requirement, requirements):
        wanted = not each.marker or any(each.marker.evaluate({"extra": extra}) for extra in ("", *extras))
        if wanted and (key := (each.name, *sorted(each.extras))) not in done:
            done.add(key)
            found = distribution(each.name)
            for name in {file.parts[0] for file in found.files} - {"..", "__pycache__"}:
                if not (site / name).exists():
                    (site / name).symlink_to(found.locate_file(name))
            link(found.requires or (), site, done, each.extras)


def wheel(source):
    subprocess.run([*PIP, "wheel", "--no-deps", "--no-index", "--no-build-isolation", source], check=True)
    return next(Path().glob("*.whl"))


def git_url(source):
    author = "-c", "user.name=Test", "-c", "user.email=test@localhost", "-c", "commit.gpgsign=false"
    for words in (["init"], ["add", "."], ["commit", "-m", "All"]):
        subprocess.run(["git", "-C", source, *author, *words], check=True, capture_output=True)
    return f"git+{source.as_uri()}"


@pytest.fixture(params=[wheel, git_url])
def installed(request, repository, tmp_path):
    """Runs a command of an install that is read-only, and whose source is gone."""
    source, home = tmp_path / "source", tmp_path / "environment"
    source.mkdir()
    for name in SOURCES:
        (shutil.copytree if (repository / name).is_dir() else shutil.copy)(repository / name, source / name)
    venv.create(home, symlinks=True)
    site = Path(sysconfig.get_path("purelib", "venv", {"base": home}))
    declared = tomllib.loads((source / "pyproject.toml").read_text())
    link(declared["project"]["dependencies"] + declared["build-system"]["requires"], site, set())
    install = "--python", home / "bin/python", "install", "--no-index", "--no-build-isolation"
    subprocess.run([*PIP, *install, request.param(source)], check=True)
    shutil.rmtree(source)
    folders = [path for path in (site / "rfibench").glob("**") if path.is_dir()]
    for folder in folders:
        folder.chmod(0o555)
    env = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}

    def run(*words):
        done = subprocess.run(
            [home / "bin/rfibench", *map(str, words), "--json"],
            env=env | {"NUMBA_CACHE_DIR": str(tmp_path / "kernels")},
            preexec_fn=obey_permissions,
            capture_output=True,
            text=True,
        )
        assert done.returncode == 0, done.stderr
        return json.loads(done.stdout)

    yield run
    for folder in folders:
        folder.chmod(0o755)


def test_from_a_dataset_to_the_board_and_a_recording(installed, mine):
    assert installed("build-dataset")["official"]
    kernels = {path: path.stat().st_mtime_ns for path in Path("kernels").rglob("*.nbc")}
    installed("build-dataset", "--size", 40)
    assert kernels and kernels == {path: path.stat().st_mtime_ns for path in Path("kernels").rglob("*.nbc")}

    result = installed("run", "--model", mine, "--set", "epochs=1", "--out", "run")
    assert result["environment"]["commit"] is None
    assert installed("submit", "run", "--name", "mine", "--author", "me")["track"] == "compact"
    accuracies = {row["name"]: row["accuracy"] for row in installed("leaderboard", "show")}
    assert accuracies["mine"] == result["accuracy"]
    assert "matched-cnn-compact" in accuracies

    tone = 20 * np.exp(0.9j * np.arange(40_960)) + np.random.default_rng(0).normal(0, 10, 81_920).view(complex)
    tone.astype(np.complex64).tofile("x.bin")
    shares = installed("classify", "x.bin", "--format", "cf32_le", "--sample-rate", 10e6)["shares"]
    assert max(shares, key=shares.get) == "cw"
