"""Picture a report's matrix for the README: python docs/screenshot.py reports docs/matrix.png"""

import argparse
import shutil
from pathlib import Path
from urllib.parse import parse_qsl, urlencode

from playwright.sync_api import sync_playwright


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("report", type=Path, help="the folder that holds index.html")
    parser.add_argument("png", type=Path)
    parser.add_argument("--view", default="", help="the page's address after #, as in view=causes")
    parser.add_argument("--search", default="", help="show only what this search finds")
    parser.add_argument("--wrong", action="store_true", help="show only ops with wrong results")
    parser.add_argument("--height", type=int, default=900, help="in CSS pixels")
    options = parser.parse_args()
    index = options.report.resolve() / "index.html"
    if not index.is_file():
        parser.error(f"{index} does not exist")
    view = dict(parse_qsl(options.view))
    view |= {"q": options.search} if options.search else {}
    view |= {"show": "wrong"} if options.wrong else {}
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        page = browser.new_page(
            viewport={"width": 1280, "height": options.height}, device_scale_factor=1.5
        )
        page.goto(f"{index.as_uri()}#{urlencode(view)}")
        page.wait_for_selector("body.ready")
        page.screenshot(path=options.png)


if __name__ == "__main__":
    main()
