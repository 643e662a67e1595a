"""How long the page takes to open, to search and to show an edit, in headless Chromium.

Run `python -m bench.viewer [--documents N] [--results FILE] [PAGE...]`. It prints a table of medians.
A PAGE is measured too, such as one that another version wrote of the same documents.
"""

import argparse
import shutil
import statistics
import tempfile
from collections.abc import Callable
from pathlib import Path

from playwright.sync_api import Browser, sync_playwright

from bench.writers import sentences
from code4uie import write_viewer

QUIET = ["--disable-gpu", "--disable-quic", "--disable-background-networking", "--disable-component-update"]
PAINTED = "() => new Promise(done => requestAnimationFrame(() => setTimeout(done)))"


def measure(browser: Browser, page: Path, queries: list[str]) -> dict[str, float]:
    """CPU seconds of the page's main thread, from an action until its result is painted."""
    with browser.new_context() as context:
        tab = context.new_page()
        devtools = context.new_cdp_session(tab)
        devtools.send("Performance.enable", {"timeDomain": "threadTicks"})

        def clock() -> float:
            metrics = devtools.send("Performance.getMetrics")["metrics"]
            return next(metric["value"] for metric in metrics if metric["name"] == "ThreadTime")

        def timed(action: Callable[[], object]) -> float:
            started = clock()
            action()
            tab.wait_for_selector("#documents[aria-busy=false]", state="attached")
            tab.evaluate(PAINTED)
            return clock() - started

        seconds = {"Open": timed(lambda: tab.goto(page.resolve().as_uri(), timeout=0))}
        for query in queries:
            seconds[f"Search `{query}`"] = timed(lambda query=query: tab.fill("#search", query))
        timed(lambda: tab.fill("#search", ""))
        if tab.locator("#editor").count():
            tab.click("mark")
            seconds["Edit"] = timed(lambda: tab.keyboard.press("Delete"))
            assert tab.locator("article.edited").count() == 1
        return seconds


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("pages", nargs="*", type=Path, metavar="PAGE")
    parser.add_argument("--documents", type=int, default=100_000)
    parser.add_argument("--results", metavar="FILE", help="in place of made-up sentences")
    parser.add_argument("--search", nargs="+", default=["number99999", "spring"], metavar="WORDS")
    parser.add_argument("--repeats", type=int, default=5)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder, sync_playwright() as playwright:
        write_viewer(options.results or sentences(options.documents), ours := Path(folder, "page.html"))
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=QUIET)
        pages = [ours, *options.pages]
        rounds = [[measure(browser, page, options.search) for page in pages] for _ in range(options.repeats)]
        columns = list(rounds[0][0])
        print("| Page | MB |", *(f"{column} |" for column in columns))
        print("|---" + "|--:" * (len(columns) + 1) + "|")
        for page, runs in zip(pages, zip(*rounds, strict=True), strict=True):
            cells = [f"{statistics.median(run[column] for run in runs):.3f} |" for column in runs[0]]
            print(f"| {page.name} | {page.stat().st_size / 1e6:.1f} |", *cells)


if __name__ == "__main__":
    main()
