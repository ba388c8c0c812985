import os
import subprocess
import sys
from pathlib import Path

import pytest

from tests.conftest import obey_permissions


def imported_by(cli, *arguments):
    report = cli.process(*arguments, env={"PYTHONPROFILEIMPORTTIME": "1"}).stderr
    return {line.rpartition("|")[2].strip().split(".")[0] for line in report.splitlines()}


@pytest.mark.parametrize("arguments", [["--help"], ["ls", "models"], ["ls", "suites"], ["ls", "runs"]])
def test_listing_imports_nothing_heavy(cli, arguments):
    assert imported_by(cli, *arguments).isdisjoint({"numpy", "torch", "pyarrow"})


def test_data_scores_and_the_board_need_no_torch(cli, guesser):
    assert "torch" not in imported_by(cli, "build-dataset", "--size", 40)
    assert "torch" not in imported_by(cli, "score", guesser("p.csv", 0.9), "--out", "run")
    assert "torch" not in imported_by(cli, "submit", "run", "--name", "mine", "--author", "me")
    assert imported_by(cli, "leaderboard", "check").isdisjoint(
        {"torch", "numba", "pyarrow", "scipy", "matplotlib", "rich"}
    )


def test_kernels_are_cached_outside_the_package_and_follow_their_sources(tmp_path):
    Path("mine").mkdir()
    Path("mine/outer.py").write_text(
        "from rfibench.dsp.jit import kernel\nfrom mine.inner import g\n@kernel\ndef f():\n    return g()\n"
    )

    def value_and_cache_hits(inner):
        Path("mine/inner.py").write_text(
            f"from rfibench.dsp.jit import kernel\n@kernel\ndef g():\n    return {inner}\n"
        )
        code = "from mine.outer import f; print(f(), len(f.stats.cache_hits))"
        env = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path / "cache")}
        return subprocess.run(
            [sys.executable, "-B", "-c", code], env=env, capture_output=True, text=True
        ).stdout.split()

    assert [value_and_cache_hits(inner) for inner in (1, 1, 2)] == [["1", "0"], ["1", "1"], ["2", "0"]]
    assert {path.name for path in Path("mine").iterdir()} == {"outer.py", "inner.py"}


def test_kernels_work_where_no_cache_can_be_written(tmp_path):
    Path("locked").mkdir()
    Path("locked/mine.py").write_text("from rfibench.dsp.jit import kernel\n@kernel\ndef f(): return 7\nprint(f())")
    Path("locked").chmod(0o555)
    env = os.environ | dict.fromkeys(("NUMBA_CACHE_DIR", "XDG_CACHE_HOME", "HOME"), str(tmp_path / "locked"))
    assert subprocess.check_output([sys.executable, "locked/mine.py"], env=env, preexec_fn=obey_permissions) == b"7\n"
    assert [path.name for path in Path("locked").iterdir()] == ["mine.py"]
