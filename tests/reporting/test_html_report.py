"""The report in Chromium: the committed one, and one that contains user-supplied markup."""

import re

import pytest
from record_factories import make_verified_rows, write_records
from support import ROOT, run_cli

from sennbench.records import ExamplePrefix

pytestmark = pytest.mark.slow
REPORT_PATH = ROOT / "results/report.html"
A4_LANDSCAPE_WIDTH = 1030  # pixels between the margins
A4_LANDSCAPE_HEIGHT = 700


@pytest.mark.parametrize("width", [1280, 375])
def test_report_opens_with_conclusions_and_has_unique_titles_and_valid_links(open_page, width):
    page = open_page(REPORT_PATH, width)
    assert "Of 10 claims" in page.inner_text("#verdict-paper")
    assert "For rules, the best is" in page.inner_text("#verdict-methods")
    assert "the Pareto front has" in page.inner_text("#verdict-systems")
    assert page.locator("#verdict-paper").bounding_box()["y"] < 300
    assert set(page.locator("figure img").evaluate_all("all => all.map(image => image.naturalWidth > 0)")) == {True}
    titles = page.locator("h3 > a").all_inner_texts()
    assert len({title.partition(":")[0] for title in titles}) == page.locator("table, figure").count()
    assert page.locator(".contents a").all_inner_texts() == titles
    assert "Anchors" in page.inner_text(page.get_attribute("#table4 .verdict a", "href"))
    find_broken_links = "[...document.links].filter(link => !document.getElementById(decodeURI(link.hash.slice(1))))"
    assert page.evaluate(find_broken_links) == []


def test_no_row_is_hidden_and_headers_stay_visible_when_scrolled(open_page):
    page = open_page(REPORT_PATH, 375)
    assert page.locator(".scroll").evaluate_all("all => all.every(box => box.scrollHeight <= box.clientHeight + 1)")
    container = page.locator("#table3_controls .scroll")
    container.evaluate("box => { box.scrollIntoView(); box.scrollTo(300, 0); scrollBy(0, 900) }")
    page.wait_for_function("Math.abs(document.querySelector('#table3_controls thead').getBoundingClientRect().y) < 1")
    assert container.evaluate("box => box.scrollLeft") == 300
    assert container.locator("tbody th").last.bounding_box()["x"] == pytest.approx(container.bounding_box()["x"], abs=1)


def test_downloads_equal_the_files_of_the_run_directory(open_page):
    page = open_page(REPORT_PATH, 1280)
    assert page.locator("[data-file]").count() == 3 * page.locator(".table").count() + page.locator("figure").count()
    for name in ("table3.csv", "table3.md", "table3.tex", "figures/pareto.svg"):
        path = REPORT_PATH.parent / name
        with page.expect_download() as download:
            page.click(f"[data-file='{path.name}']")
        assert download.value.suggested_filename == path.name
        assert download.value.path().read_bytes() == path.read_bytes()


def test_print_layout_fits_a4_and_ignores_dark_mode(open_page):
    page = open_page(REPORT_PATH, A4_LANDSCAPE_WIDTH)
    get_background = "getComputedStyle(document.body).backgroundColor"
    light_background = page.evaluate(get_background)
    page.emulate_media(color_scheme="dark")
    assert page.evaluate(get_background) != light_background
    page.emulate_media(media="print")
    assert page.evaluate(get_background) == light_background
    assert page.evaluate("document.documentElement.scrollWidth") <= A4_LANDSCAPE_WIDTH
    get_scales = "all => all.map(image => [image.width / image.naturalWidth, image.height])"
    scales, heights = zip(*page.locator("figure img").evaluate_all(get_scales), strict=True)
    svgs = "".join(path.read_text() for path in REPORT_PATH.parent.glob("figures/*.svg"))
    assert min(scales) * min(map(float, re.findall(r"font(?:-size)?: (?:\d+ )?([\d.]+)px", svgs))) >= 8
    assert max(heights) <= A4_LANDSCAPE_HEIGHT


def test_example_shows_escaped_prefix_on_which_methods_disagree(open_page, tmp_path, capsys):
    examples = [ExamplePrefix(case_index, ["<script>alert(1)</script>", "$x$"]) for case_index in (0, 59)]
    dataset_fields = {"name": "<i>orders</i>", "examples": examples}
    write_records(tmp_path, make_verified_rows(method="rules"), "rules", **dataset_fields)
    write_records(tmp_path, make_verified_rows(holding_count=30, method="precedent"), "<u>mine</u>", **dataset_fields)
    assert run_cli(capsys, "report", tmp_path).exit_code == 0
    page = open_page(tmp_path / "report.html", 1280)
    assert "Case 60 " in page.inner_text("#example1")
    assert "a <b>rule</b>" in page.inner_text("#example1")
    assert page.locator("#example1 td:nth-child(2) .mark").all_inner_texts() == ["pass", "fail"]
    assert page.locator("section script, i, u, b").count() == 0
    figure_names = [path.name for path in sorted(tmp_path.glob("figures/*"))]
    assert figure_names == ["pareto.svg", "real_cases.svg", "sufficiency_size.svg"]
