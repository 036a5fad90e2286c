import re

import pytest
from report_page import ReportPage, chromium


@pytest.fixture(scope="module")
def browser():
    with chromium() as app:
        yield app


@pytest.fixture
def show(browser, optimised, tmp_path):
    """Runs a command and opens its page, which must stay free of faults. Gives its JSON too."""
    pages = []

    def run(*parts, status=0, **view):
        answer = optimised.json(*parts, "--html out.html", status=status)
        page = ReportPage(browser, tmp_path / "out.html", **view)
        pages.append(page)
        assert page.faults == []
        assert page.data["report"] == answer
        return page, answer

    yield run
    for page in pages:
        markup = page.find("main").inner_html()
        page.tab.close()
        assert page.faults == []
        assert not re.findall(r"NaN|undefined|Infinity|\bnull\b|\[object", markup)
