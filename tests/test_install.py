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
import zipfile
from importlib.metadata import distribution
from pathlib import Path

import numpy as np
import pytest
from packaging.requirements import Requirement

from tests.conftest import obey_permissions

SOURCES = (
    *("pyproject.toml", "README.md", "CONTRIBUTING.md", "CHANGELOG.md", "CITATION.cff", "LICENSE", ".gitignore"),
    *("rfibench", "generators", "baselines", "leaderboard", "docs"),
)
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


def light_requirements(repository):
    return (repository / "requirements-light.txt").read_text().splitlines()[1:]


def install(repository, tmp_path, light=False):
    """Yields a function that runs a command of an install that is read-only, and whose source is gone."""
    source, home = tmp_path / "source", tmp_path / "environment"
    source.mkdir()
    for name in SOURCES:
        (shutil.copytree if (repository / name).is_dir() else shutil.copy)(repository / name, source / name)
    venv.create(home, symlinks=True)
    site = Path(sysconfig.get_path("purelib", "venv", {"base": home}))
    declared = tomllib.loads((source / "pyproject.toml").read_text())
    wanted = light_requirements(repository) if light else declared["project"]["dependencies"]
    link(wanted + declared["build-system"]["requires"], site, set())
    words = "--python", home / "bin/python", "install", "--no-index", "--no-build-isolation", *["--no-deps"] * light
    built = wheel(source)
    subprocess.run([*PIP, *words, built if light else git_url(source)], check=True)
    shutil.rmtree(source)
    folders = [path for path in (site / "rfibench").glob("**") if path.is_dir()]
    for folder in folders:
        folder.chmod(0o555)
    env = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}

    def run(*words, fails=False):
        done = subprocess.run(
            [home / "bin/rfibench", *map(str, words), *["--json"] * ("build" not in words)],
            env=env | {"NUMBA_CACHE_DIR": str(tmp_path / "kernels")},
            preexec_fn=obey_permissions,
            capture_output=True,
            text=True,
        )
        assert done.returncode == fails, done.stderr
        return done.stderr if fails else json.loads(done.stdout) if "build" not in words else None

    yield run
    for folder in folders:
        folder.chmod(0o755)


@pytest.fixture
def installed(repository, tmp_path):
    yield from install(repository, tmp_path)


@pytest.fixture
def light(repository, tmp_path):
    yield from install(repository, tmp_path, light=True)


def test_from_a_dataset_to_the_board(installed, mine):
    """The install is from a git URL. It has just the files of the wheel, so the commands are tested for both."""
    (site,) = Path("environment").glob("lib/*/site-packages")
    with zipfile.ZipFile(next(Path().glob("*.whl"))) as archive:
        packed = {site / name: archive.read(name) for name in archive.namelist() if name.startswith("rfibench/")}
    files = (path for path in site.glob("rfibench/**/*") if path.is_file() and path.suffix != ".pyc")
    assert {path: path.read_bytes() for path in files} == packed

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


def test_the_light_install_leaves_out_only_what_training_needs(repository):
    declared = tomllib.loads((repository / "pyproject.toml").read_text())["project"]["dependencies"]
    heavy = {"lightgbm", "timm", "torch"}
    assert light_requirements(repository) == [each for each in declared if Requirement(each).name not in heavy]


def test_the_light_install_works_without_torch(light, guesser, repository):
    assert not list(Path("environment").glob("lib/*/site-packages/torch"))
    for command in ("run --model hybrid", "profile --model hybrid", "evaluate monitor", "export monitor --out m.onnx"):
        (line,) = light(*command.split(), fails=True).splitlines()
        assert "pip install" in line

    assert light("build-dataset", "--size", 40)["rows"]["train"] == 28
    accuracy = light("score", guesser("p.csv", 0.9), "--out", "run")["accuracy"]
    assert light("compare", "run", "board:hybrid-compact")["results"]["run"]["accuracy"] == accuracy
    light("submit", "run", "--name", "mine", "--author", "me", "--board", "board")
    assert not light("leaderboard", "check")["faults"]
    light("leaderboard", "build", "--board", "board")
    assert "mine" in Path("site/index.html").read_text()

    tone = 20 * np.exp(0.9j * np.arange(40_960)) + np.random.default_rng(0).normal(0, 10, 81_920).view(complex)
    tone.astype(np.complex64).tofile("x.bin")
    shares = light("classify", "x.bin", "--format", "cf32_le", "--sample-rate", 10e6)["shares"]
    assert max(shares, key=shares.get) == "cw"
