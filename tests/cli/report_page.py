"""Pages of --html in the system's Chromium. As a script, takes the README's picture of one."""

import contextlib
import json
import re
import shutil
import sys
from pathlib import Path

from playwright.sync_api import sync_playwright


@contextlib.contextmanager
def chromium():
    path = shutil.which("chromium")
    assert path, "chromium is not installed; ./dev test installs it"
    with sync_playwright() as playwright, playwright.chromium.launch(executable_path=path) as app:
        yield app


class ReportPage:
    """An open page. `faults` gathers console messages, exceptions and requests for other files."""

    def __init__(self, browser, path, width=1280, height=900, scheme="light"):
        url = Path(path).resolve().as_uri()
        self.faults = []
        self.tab = browser.new_page(
            viewport={"width": width, "height": height}, color_scheme=scheme, offline=True
        )
        self.tab.on("console", lambda message: self.faults.append(message.text))
        self.tab.on("pageerror", lambda error: self.faults.append(error.stack))
        self.tab.on("request", lambda sent: sent.url == url or self.faults.append(sent.url))
        self.tab.goto(url)
        self.find = self.tab.locator
        self.data = json.loads(self.find("#data").text_content())

    def text(self, selector="main"):
        return self.find(selector).inner_text()

    def press(self, section, name):
        self.find(section).get_by_role("button", name=name, exact=True).click()

    def choose(self, label, option):
        self.tab.get_by_role("combobox", name=label, exact=True).select_option(label=option)

    def chart(self, title):
        return Chart(self, title)

    def column(self, section, title):
        index = self.find(f"{section} th").all_inner_texts().index(title)
        return self.find(f"{section} td:nth-child({index + 1})").all_inner_texts()

    def tooltip(self, target):
        """The tooltip's lines, with the pointer on the middle of the target."""
        self.tab.mouse.move(*self.point(target, 0.5))
        assert self.find("[role=tooltip]").is_visible()
        return self.text("[role=tooltip]").splitlines()

    def point(self, target, across):
        target.scroll_into_view_if_needed()
        # The scroll's event comes with the next frame, and hides any tooltip.
        self.tab.evaluate("new Promise(requestAnimationFrame)")
        box = target.bounding_box()
        return box["x"] + across * box["width"], box["y"] + box["height"] / 2


class Chart:
    """Reads a chart as a person would: marks are measured against the labelled grid lines."""

    def __init__(self, page, title):
        self.page = page
        self.find = page.find("figure", has=page.find(f"h3:text-is('{title}')")).locator

    def ticks(self, axis):
        pairs = self.find(f".tick.{axis}").evaluate_all(
            "(ticks, axis) => ticks.map("
            "(t) => [t.previousSibling.getAttribute(axis + '1'), t.textContent])",
            axis,
        )
        return [(float(pixel), number(text)) for pixel, text in pairs]

    def reader(self, axis):
        (start, low), *_, (end, high) = self.ticks(axis)
        if "log scale" in self.find(".title").all_text_contents()["xy".index(axis)]:
            return lambda pixel: low * (high / low) ** ((pixel - start) / (end - start))
        return lambda pixel: low + (high - low) * (pixel - start) / (end - start)

    def values(self, selector, attribute, pattern):
        x, y = self.reader("x"), self.reader("y")
        texts = self.find(f".marks {selector}").evaluate_all(
            "(marks, name) => marks.map((mark) => mark.getAttribute(name))", attribute
        )
        return [[(x(float(a)), y(float(b))) for a, b in re.findall(pattern, t)] for t in texts]

    def points(self, selector=".point"):
        return [point for (point,) in self.values(selector, "transform", r"\((\S+) (\S+)\)")]

    def lines(self):
        return [line[1:] for line in self.values(".line", "d", r"([\d.]+),([\d.]+)")]

    def drag(self, start, end):
        mouse, area = self.page.tab.mouse, self.find(".area")
        mouse.move(*self.page.point(area, start))
        mouse.down()
        mouse.move(*self.page.point(area, end))
        mouse.up()


def number(text):
    return float(re.search(r"\d[\d,.]*", text)[0].replace(",", ""))


def main(source, picture):
    with chromium() as browser:
        page = ReportPage(browser, source)
        latency = page.find("#latency").bounding_box()
        clip = {"x": 0, "y": 0, "width": 1280, "height": latency["y"] + latency["height"] + 20}
        page.tab.screenshot(path=picture, clip=clip, full_page=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
