import contextlib
import csv
import json
import re
import shutil
from pathlib import Path
from urllib.parse import unquote, urlsplit

import pytest

from rfibench.files import read_toml
from rfibench.leaderboard import site as site_package
from rfibench.suites.catalog import official_suites

AUTHOR = "=1+1 <script>alert(1)</script> [x](javascript:y) | ../$"
LONG = "d" * 64
RANKED = ["b-best", "c-close", LONG]
REPOSITORY = "https://example.org/someone/rfibench"


@pytest.fixture(scope="module")
def site(cli, stand_ins, tmp_path_factory):
    folder = tmp_path_factory.mktemp("site")
    with contextlib.chdir(folder), pytest.MonkeyPatch.context() as patch:
        models = stand_ins(patch)
        for name, accuracy in zip(RANKED, (0.95, 0.9495, 0.6), strict=True):
            models.submit(name, author=AUTHOR, accuracy=accuracy, attach=["shifts"])
            models.reproduce(name)
        models.submit("a-labels", author=AUTHOR, accuracy=1.0, attach=["shifts"])
        models.processor = "<img src=x onerror=alert(2)>"
        models.reproduce("c-close", "--no-predictions")
        Path("board/weights/lfm-v1").mkdir(parents=True)
        shutil.copy("b-best/weights.safetensors", "board/weights/lfm-v1/b-best.safetensors")
        cli("leaderboard", "build", "--board", "board", "--out", "site")
    return folder / "site"


@pytest.fixture(scope="module")
def browser():
    from playwright.sync_api import sync_playwright

    if not (chromium := shutil.which("chromium") or shutil.which("google-chrome")):
        pytest.skip("needs Chromium on the PATH")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(
            executable_path=chromium, args=["--disable-quic", "--host-resolver-rules=MAP * ~NOTFOUND"]
        )


@pytest.fixture
def page(browser, site):
    """The site's first page, which must raise no error or dialog, and ask nothing of the network."""
    page, trouble = browser.new_page(viewport={"width": 1280, "height": 800}), []
    for event in ("console", "pageerror", "dialog", "requestfailed"):
        page.on(event, lambda happened: trouble.append(happened))
    page.on("request", lambda request: request.url.startswith("file:") or trouble.append(request.url))
    page.goto((site / "index.html").as_uri())
    yield page
    page.close()
    assert trouble == []


def names(table):
    return table.locator("tbody a").all_inner_texts()


def drawn(page):
    curves = page.locator(".chart").first.locator(".series:visible").evaluate_all("all => all.map(g => g.dataset.name)")
    assert curves == page.locator(".switches input:checked").evaluate_all("all => all.map(box => box.value)")
    return curves


def test_downloads_hold_ranks_ties_inert_text_and_a_column_for_each_processor(site):
    rows = json.loads((site / "leaderboard.json").read_text())
    assert [(row["rank"], row["tied_with_above"]) for row in rows] == [(1, False), (2, True), (3, False), (None, False)]
    lines = list(csv.DictReader((site / "leaderboard.csv").read_text().splitlines()))
    assert {line["author"] for line in lines} == {"'" + AUTHOR}
    latencies = [[line[key] for line in lines] for key in lines[0] if key.startswith("latency")]
    assert latencies == [["2.0", "2.0", "2.0", ""], ["", "2.0", "", ""]]
    assert [line["shifts_status"] for line in lines] == ["reproduced"] * 3 + ["claimed"]


def test_the_order_and_the_curves_survive_back_and_a_reload(page):
    table, shifts = page.locator("#lfm-v1-compact"), page.locator("#lfm-v1-shifts")
    assert (names(table), drawn(page)) == ([*RANKED, "a-labels"], RANKED)
    table.get_by_role("button", name="Accuracy").click()
    for _ in range(2):
        shifts.get_by_role("button", name="Entry").click()
    page.get_by_role("checkbox", name="c-close").uncheck()
    page.get_by_role("checkbox", name="a-labels †").check()
    link = page.url
    table.get_by_role("link", name="b-best").click()
    assert page.get_by_text(AUTHOR).is_visible()
    for come_back in (page.go_back, page.reload, lambda: page.goto(link)):
        come_back()
        assert names(table) == [*RANKED[::-1], "a-labels"]
        assert names(shifts) == [LONG, "c-close", "b-best", "a-labels"]
        assert drawn(page) == ["b-best", LONG, "a-labels"]
    assert "rank 1" in table.get_by_role("row", name="c-close").inner_text()
    assert "=" not in table.inner_text()


def test_a_charts_values_can_be_read_by_pointing_and_as_a_table(page, site):
    best = json.loads((site / "leaderboard.json").read_text())[0]
    curves, costs = page.locator(".chart").all()
    curves.locator(".plot").hover(position={"x": 1, "y": 50})
    lowest = f"{best['snr_curve'][0]['accuracy']:.2%}"
    assert re.match(f"-10 dB\n.*{lowest}b-best", curves.locator(".readout").inner_text(), re.DOTALL)
    curves.get_by_text("The values as a table").click()
    assert curves.get_by_role("row", name="b-best").get_by_role("cell").first.inner_text() == lowest
    costs.locator(f"[data-name={LONG}] circle").hover()
    assert LONG in costs.locator(".readout").inner_text()


def test_an_unverified_entry_is_marked_everywhere(page):
    for table in ("#lfm-v1-compact", "#lfm-v1-shifts"):
        cells = page.locator(table).get_by_role("row", name="a-labels").get_by_role("cell").all_inner_texts()
        assert all(cell.endswith("†") for cell in cells if "%" in cell or "dB" in cell)
        assert "†" not in page.locator(table).get_by_role("row", name="b-best").inner_text()
    titles = page.get_by_role("heading", name="Latency").all_inner_texts()
    assert len(set(titles)) == len(titles) == 2
    page.get_by_role("link", name="a-labels").first.click()
    assert page.get_by_text("Every figure on this page is only claimed").is_visible()


def test_on_a_phone_names_stay_in_view_and_text_stays_legible(page, site):
    page.set_viewport_size({"width": 390, "height": 800})
    page.locator("#lfm-v1-compact").evaluate("table => table.parentNode.scrollLeft = 9999")
    name = page.locator("#lfm-v1-compact").get_by_role("link", name=LONG).bounding_box()
    assert 0 < name["x"] < name["x"] + name["width"] < 240
    assert page.locator(".plot text").first.bounding_box()["height"] >= 12
    for path in ("index.html", f"lfm-v1/{LONG}/index.html", "about.html", "docs/leaderboard.html", "cite.html"):
        page.goto((site / path).as_uri())
        assert page.evaluate("document.documentElement.scrollWidth") <= 390, path


def test_on_a_phone_the_manuals_sentences_take_the_whole_width_under_their_headings(page, site):
    page.goto((site / "docs/commands.html").as_uri())
    cell = page.locator("td").nth(1)
    assert cell.bounding_box()["x"] > 200
    page.set_viewport_size({"width": 390, "height": 800})
    assert cell.bounding_box()["width"] > 340
    assert "What it does" in cell.evaluate("cell => getComputedStyle(cell, '::before').content")


def test_the_dark_theme_follows_the_readers_setting(page):
    def brightness(selector, style):
        colour = page.locator(selector).first.evaluate(f"each => getComputedStyle(each).{style}")
        return sum(map(int, re.findall(r"\d+", colour)[:3])) / 3

    for theme, dark in {"light": False, "dark": True}.items():
        page.emulate_media(color_scheme=theme)
        assert [brightness(each, "backgroundColor") < 128 for each in ("body", "tbody .name")] == [dark, dark]
        assert [brightness("p", "color") > 128, brightness(".plot text", "fill") > 128] == [dark, dark]


def test_every_link_leads_somewhere_and_no_address_is_invented(site):
    pages = {path: path.read_text() for path in site.rglob("*.html")}
    for path, html in pages.items():
        for parts in map(urlsplit, re.findall(r'<(?:a|img|link|script) [^>]*?(?:href|src)="([^"]*)"', html)):
            target = (path.parent / unquote(parts.path)).resolve() if parts.path else path
            assert parts.scheme or target.is_file(), (path, parts.path)
            assert parts.scheme or not parts.fragment or f'id="{parts.fragment}"' in pages[target], (path, parts)
    assert 'href="http' not in pages[site / "index.html"]
    assert "the weights of seed 0" in pages[site / "lfm-v1/b-best/index.html"]
    assert "no copy of them" in pages[site / "lfm-v1/c-close/index.html"]


def test_an_empty_board_still_leads_on(cli, page):
    Path("board").mkdir()
    cli("leaderboard", "build", "--board", "board", "--out", "site", "--repository", f"{REPOSITORY}.git")
    page.goto(Path("site/index.html").absolute().as_uri())
    assert page.get_by_text("There are no entries yet").is_visible()
    assert page.get_by_role("link", name="Code", exact=True).get_attribute("href") == REPOSITORY
    page.get_by_role("link", name="Submit the first").click()
    assert "rfibench submit" in page.inner_text("main")
    assert "use a plain address" in cli.refusal("leaderboard", "build", "--repository", "javascript:alert(1)")


def test_a_site_is_built_over_its_own_folder_alone_and_keeps_edits(cli, models):
    Path("site").mkdir()
    for foreign in ("[]", '[{"name": "Ann", "score": 3}]'):
        Path("site/leaderboard.json").write_text(foreign)
        assert "did not write" in cli.refusal("leaderboard", "build")
        assert [path.read_text() for path in Path("site").iterdir()] == [foreign]
    shutil.rmtree("site")
    for name in ("stays", "goes"):
        models.submit(name)
    cli("leaderboard", "build", "--board", "board")
    Path("site/site.css").write_text("mine")
    Path("board/entries/lfm-v1/goes.json").unlink()
    cli("leaderboard", "build", "--board", "board")
    assert Path("site/site.css").read_text() == "mine"
    assert [path.parent.name for path in Path("site").glob("lfm-v1/*/index.html")] == ["stays"]


def test_our_own_board_explains_each_class_and_gives_a_command_for_each_entry(cli, repository):
    cli("leaderboard", "build", "--board", repository / "leaderboard")
    for path in Path("site").glob("*/*/index.html"):
        assert "rfibench run --model" in path.read_text(), path
    lfm = Path("site/index.html").read_text().partition("</section>")[0]
    looks = re.findall(r'<input type="checkbox".*?style="([^"]+)"', lfm)
    assert len(set(looks[:30])) == len(looks[:30]) > 10
    families = read_toml(Path(site_package.__file__).with_name("texts.toml"))["families"]
    for name, suite in official_suites().items():
        own = families[suite.family]
        assert set(suite.task.classes) == {*own["classes"], *families[own.get("classes_as", suite.family)]["classes"]}
        assert Path(f"site/docs/{own['page']}.html").exists()
        assert {path.stem for path in repository.glob(f"docs/images/classes/{name}/*")} == set(suite.task.classes)
