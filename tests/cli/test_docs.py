"""The docs' `sh` and `python` blocks run as written. Blocks marked `text` are not commands to run here."""

import ast
import doctest
import inspect
import re
import runpy
import shlex
import shutil
import subprocess
import sys
from importlib import import_module
from pathlib import Path

import pytest

import rfibench
from rfibench.cli.main import main
from rfibench.models import registry

DOCS = Path(__file__).parents[2] / "docs"
# The example must manage with these alone.
ONLY_NUMPY_AND_ONNXRUNTIME = """
import runpy, sys
class Only:
    def find_spec(self, name, *_):
        if name.split(".")[0] not in {*sys.stdlib_module_names, "numpy", "onnxruntime"}:
            raise ModuleNotFoundError(name)
sys.meta_path.insert(0, Only())
sys.argv = sys.argv[1:]
runpy.run_path(sys.argv[0])
"""


@pytest.fixture
def follow(cli, repository, tiny, monkeypatch):
    """Runs a page's blocks in order, and returns what each command printed. Long training is cut short."""
    shutil.copytree(repository / "examples", "examples")
    monkeypatch.setattr("datasets.config.HF_DATASETS_CACHE", Path("cache").absolute())

    def run(page, shorten=()):
        printed = []
        for language, code in re.findall(
            r"^```(sh|python)\n(.*?)^```", (DOCS / page).read_text(), re.DOTALL | re.MULTILINE
        ):
            if language == "python":
                Path("block.py").write_text(code.replace('"epochs=2"', '"epochs=1", "train_fraction=0.1"'))
                runpy.run_path(str(Path("block.py").absolute()), run_name="__main__")
                continue
            for program, *words in map(shlex.split, code.splitlines()):
                if program == "rfibench":
                    words += ["--data", tiny.folder] * any(word.startswith("timm:") for word in words)
                    printed.append(cli(*words, *(shorten if words[0] == "run" else ())).stdout)
                else:
                    guard = ["-c", ONLY_NUMPY_AND_ONNXRUNTIME] if "onnx" in words[0] else []
                    printed.append(
                        subprocess.run(
                            [sys.executable, *guard, *words], check=True, capture_output=True, text=True
                        ).stdout
                    )
        return printed

    yield run
    registry.registered.cache_clear()
    shutil.rmtree("data", ignore_errors=True)


def test_data(follow):
    assert "official" in follow("data.md")[0]


def test_commands(follow):
    assert "Verdict" in follow("commands.md")[3]


def test_python(follow, capsys):
    follow("python.md")
    assert int(capsys.readouterr().out.split()[-1]) > 3e9


def test_scale(follow):
    assert follow("scale.md") == []
    assert not Path("data").exists()


def test_your_model(follow):
    printed = follow("your-model.md", ["--set", "epochs=1", "--set", "tune_steps=5", "--set", "train_fraction=0.1"])
    assert "timm:test_resnet" in printed[2]
    assert rfibench.score("predictions.csv").accuracy > 0.4


def test_from_recordings_to_onnx(follow, labelled_recordings):
    shutil.copytree(labelled_recordings, "recordings")
    printed = follow("receiver.md", ["--set", "epochs=1"])
    assert "does not know Two-band" in printed[1]
    assert printed[-1].startswith("chirp: ")


def commands(group=main, prefix=""):
    for name, command in group.commands.items():
        yield from commands(command, f"{name} ") if hasattr(command, "commands") else [(prefix + name, command)]


@pytest.mark.parametrize(("name", "command"), list(commands()))
def test_the_command_reference_has_every_option(name, command):
    (row,) = (line for line in (DOCS / "commands.md").read_text().splitlines() if line.startswith(f"| `{name} "))
    flags = {(option.secondary_opts or option.opts)[0] for option in command.params} - {"--json"}
    assert set(re.findall(r"--[a-z-]+", row)) == {flag for flag in flags if flag.startswith("--")}


@pytest.mark.parametrize("name", rfibench.__all__)
def test_the_python_reference_has_every_name_and_argument(name):
    text, thing = (DOCS / "python.md").read_text(), getattr(rfibench, name)
    assert name in text
    if inspect.isfunction(thing):
        arguments = re.search(rf"^\| `{name}\((.*?)\)` \|", text, re.MULTILINE)[1]
        assert re.findall(r"(?:^|, )(\w+)", arguments) == list(inspect.signature(thing).parameters)


def test_links_lead_somewhere(repository):
    for page in [*repository.glob("*.md"), *DOCS.glob("*.md"), repository / "leaderboard/README.md"]:
        for target in re.findall(r"\]\((?!https://)([^)#]+)[^)]*\)", page.read_text()):
            assert (page.parent / target).exists(), (page.name, target)


PUBLIC_FUNCTIONS = [name for name in rfibench.__all__ if inspect.isfunction(getattr(rfibench, name))]


@pytest.mark.parametrize("name", PUBLIC_FUNCTIONS)
def test_a_public_function_explains_its_arguments_and_its_example_runs(name):
    function = getattr(rfibench, name)
    text = inspect.getdoc(function)
    assert [each for each in inspect.signature(function).parameters if not re.search(rf"\b{each}\b.*:", text)] == []
    assert "Returns:" in text or inspect.signature(function).return_annotation is None
    example = doctest.DocTestParser().get_doctest(text, {"rfibench": rfibench}, name, None, None)
    outcome = doctest.DocTestRunner(optionflags=doctest.ELLIPSIS | doctest.NORMALIZE_WHITESPACE).run(example)
    registry.registered.cache_clear()
    assert outcome.attempted and not outcome.failed


def test_editors_see_every_public_name():
    imports = ast.walk(ast.parse(inspect.getsource(rfibench)))
    seen = {alias.asname: node.module for node in imports if isinstance(node, ast.ImportFrom) for alias in node.names}
    assert all(getattr(import_module(seen[name]), name) is getattr(rfibench, name) for name in rfibench.__all__)


@pytest.mark.figures
def test_scores(follow):
    by_bits, table = follow("scores.md")[1:]
    assert "bits" in by_bits
    assert "Hybrid" in table and "\\textbf" in Path("runs/table/table.tex").read_text()
