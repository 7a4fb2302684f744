"""Times the page in Chromium, on a recording that is repeated until it has 10 million events."""

import argparse
import statistics
import tempfile
from pathlib import Path

from selenium import webdriver

from tests.bench.speed import tile
from tests.bench.table import print_table
from tests.support.browser import SCREENS, await_frames, imitate, start_browser
from tests.support.programs import GOLDEN, tsync

# Until the frame after the one that drew it, less the wait for the first.
REDRAW = """
const [part, done] = arguments;
requestAnimationFrame(() => {
  const began = performance.now();
  const from = Math.random() * WHOLE * (1 - part);
  timeline.show(from, from + WHOLE * part);
  cancelAnimationFrame(timeline.frame);
  timeline.frame = undefined;
  timeline.painter.draw(timeline);
  setTimeout(() => done(performance.now() - began));
});"""


def measure(browser: webdriver.Chrome, page: Path) -> list[str]:
    opens = []
    for _ in range(5):
        browser.get("about:blank")
        browser.get(page.as_uri())
        await_frames(browser)
        opens.append(browser.execute_script("return performance.now()"))
    redraws = [browser.execute_async_script(REDRAW, part) for part in (1, 0.3, 0.01, 0.0001) for _ in range(15)]
    search = browser.execute_script(
        "const began = performance.now(); setQuery('i'); return performance.now() - began"
    )
    return [
        f"{value:.0f}"
        for value in (statistics.median(opens), statistics.median(redraws[:15]), max(redraws), search)
    ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("recording", nargs="?", type=Path, default=GOLDEN)
    parser.add_argument("--events", type=int, default=10**7)
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as temporary, start_browser() as browser:
        folder = Path(temporary)
        count = tile(arguments.recording, folder, arguments.events)
        pages = {f"{count:,} events": folder / "large.html", "The recording itself": folder / "small.html"}
        for source, page in zip((folder, arguments.recording), pages.values(), strict=True):
            tsync("export", source, "-o", page)
        rows = []
        for name, page in pages.items():
            for screen in SCREENS:
                imitate(browser, screen, "light")
                rows.append([name, screen, f"{page.stat().st_size / 1e6:.1f}", *measure(browser, page)])
    print_table(
        [
            "Page",
            "Screen",
            "MB",
            "Opens (ms)",
            "Redraws all of it (ms)",
            "Slowest of 60 redraws (ms)",
            "Searches (ms)",
        ],
        rows,
    )


if __name__ == "__main__":
    main()
