import shutil

import polars as pl
import pytest

from tests.cli.support import birds, result_of

NAME = "<script>document.title='run'</script> $x^{$ 体重\x07"
LEVEL = "<img src=x onerror=alert(1)>&amp;"
OFFLINE = ["--disable-quic", "--disable-background-networking", "--disable-component-update"]


@pytest.fixture(scope="module")
def browser():
    playwright = pytest.importorskip("playwright.sync_api")
    if not (chromium := shutil.which("chromium")):
        pytest.skip("needs chromium on PATH")
    with playwright.sync_playwright() as driver:
        yield driver.chromium.launch(executable_path=chromium, args=OFFLINE)


@pytest.fixture(scope="module")
def report(tmp_path_factory):
    path = tmp_path_factory.mktemp("report") / "report.html"
    table = birds().with_columns(kind=LEVEL + pl.col("kind")).rename({"mass": NAME})
    result_of("cluster", "-", "--report", path, stdin=table.write_csv().encode())
    return path


@pytest.mark.parametrize("width", [360, 1280])
def test_the_report_stands_alone_fits_the_screen_and_keeps_text_as_text(browser, report, width):
    page, requests = browser.new_page(viewport={"width": width, "height": 800}), []
    page.on("request", lambda request: requests.append(request.url))
    page.goto(report.as_uri())
    assert requests == [report.as_uri()]
    assert page.evaluate("document.documentElement.scrollWidth") == width
    assert page.evaluate("[...document.images].map(i => i.naturalWidth > 0)") == [True] * 7
    assert (page.title(), page.locator("script").count()) == ("Groups in standard input", 0)
    assert page.locator(".lead").inner_text().startswith("3 groups")
    jays = page.locator("article", has_text=f"kind is {LEVEL}jay").inner_text()
    assert f"high {NAME[:-1]}" in jays
    assert "1.00 (stable)" in jays
