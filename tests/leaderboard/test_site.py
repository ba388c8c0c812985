import csv
import json
import re
import shutil
from pathlib import Path

import pytest

import rfibench
from rfibench.files import sha256
from rfibench.leaderboard.board import Board
from rfibench.report.table import Table

AUTHOR = "=1+1 <script>alert(1)</script> [x](javascript:y) | ../$"


@pytest.fixture(scope="module")
def site(cli, guesser, tmp_path_factory):
    folder = tmp_path_factory.mktemp("site")
    for seed, (name, accuracy) in enumerate({"b-best": 0.95, "c-close": 0.947, "a-weak": 0.6}.items()):
        rfibench.score(guesser(folder / "<img src=x onerror=alert(2)>.csv", accuracy, seed), out=folder / name)
        cli(
            "submit",
            folder / name,
            "--name",
            name,
            "--author",
            AUTHOR,
            "--epochs",
            3,
            "--flops",
            1000 + seed,
            "--board",
            folder / "board",
        )
    cli("leaderboard", "build", "--board", folder / "board", "--out", folder / "site")
    return folder / "site"


def test_downloads_hold_ranks_ties_and_inert_text(site):
    rows = json.loads((site / "leaderboard.json").read_text())
    assert [(row["name"], row["tied_with_above"]) for row in rows] == [
        ("b-best", False),
        ("c-close", True),
        ("a-weak", False),
    ]
    assert {row["author"] for row in csv.DictReader((site / "leaderboard.csv").read_text().splitlines())} == {
        "'" + AUTHOR
    }


def test_text_stays_text_in_markdown_and_latex():
    table = Table(["Name"], [["<b>a_b</b> | [x](https://y)\n%"]])
    assert table.markdown().splitlines()[2] == r"| \<b\>a\_b\</b\> \| \[x\](https\://y) % |"
    assert r"\textless{}b\textgreater{}a\_b" in table.latex()
    assert r" \% \\" in table.latex()


@pytest.mark.parametrize("width", [375, 1280])
def test_the_page_in_a_browser(site, width):
    from playwright.sync_api import sync_playwright

    if not (chromium := shutil.which("chromium") or shutil.which("google-chrome")):
        pytest.skip("needs Chromium on the PATH")
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(
            executable_path=chromium, args=["--disable-quic", "--host-resolver-rules=MAP * ~NOTFOUND"]
        )
        page, trouble = browser.new_page(viewport={"width": width, "height": 800}), []
        for event in ("console", "pageerror", "dialog"):
            page.on(event, lambda happened: trouble.append(happened))
        page.on("request", lambda request: request.url.startswith("file:") or trouble.append(request.url))
        page.goto((site / "index.html").as_uri())
        names = page.locator("table.sortable tbody a")
        assert names.all_inner_texts() == ["b-best", "c-close", "a-weak"]
        for expected in (["a-weak", "c-close", "b-best"], ["b-best", "c-close", "a-weak"]):
            page.get_by_role("button", name="Accuracy").click()
            assert names.all_inner_texts() == expected
        assert page.locator("#lfm-v1-curve-2").is_visible()
        page.get_by_role("checkbox", name="a-weak").uncheck()
        assert not page.locator("#lfm-v1-curve-2").is_visible()
        assert page.evaluate("document.documentElement.scrollWidth") <= width
        names.first.click()
        assert page.get_by_text(AUTHOR).is_visible()
        assert page.evaluate("document.documentElement.scrollWidth") <= width
        assert trouble == []


def test_a_crowded_chart_shows_each_tracks_leader_and_no_two_lines_alike(cli, guesser):
    for number in range(11):
        rfibench.score(guesser(Path("guess.csv"), 0.95 - number / 20, number), out=f"run-{number}")
        flops = 10**10 if number == 10 else 1000
        cli(*f"submit run-{number} --name m{number} --author me --epochs 3 --flops {flops} --board board".split())
    cli("leaderboard", "build", "--board", "board", "--out", "site")
    switches = re.findall(r'( checked)?><i style="([^"]+)"></i>(\w+)', Path("site/index.html").read_text())
    assert [name for checked, _, name in switches if checked] == ["m0", "m1", "m2", "m3", "m4", "m10"]
    assert len({style for _, style, _ in switches}) == 11


@pytest.mark.parametrize(("name", "flags"), [("README.md", ["--no-shifts"]), ("leaderboard/README.md", [])])
def test_the_readme_tables_are_current(cli, repository, name, flags):
    shutil.copy(repository / name, "copy.md")
    cli("leaderboard", "show", "--board", repository / "leaderboard", *flags, "--update", "copy.md")
    assert Path("copy.md").read_text() == (repository / name).read_text(), "run make tables"


def test_the_kept_weights_are_those_of_reproduced_entries(repository):
    board, paths = Board.open(repository / "leaderboard"), list(repository.glob("leaderboard/weights/*/*"))
    assert 0 < sum(path.stat().st_size for path in paths) <= 20e6
    for path in paths:
        standing = board.find(f"{path.parent.name}/{path.stem}")
        assert (standing.status, sha256(path) in standing.entry.weights_sha256) == ("reproduced", True)
