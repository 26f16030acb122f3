"""Make the README's picture: PYTHONPATH=tests python plugins/web-ui/tests/web_ui_screenshot.py"""

import base64
import os
import tempfile
from pathlib import Path

from playwright.sync_api import sync_playwright
from web_ui_support import OFFLINE, find_chromium, sample_site

from kernel_support import CHECKOUT

if __name__ == "__main__":
    os.environ |= {"LOGNAME": "you", "HF_HUB_OFFLINE": "1"}
    with (
        tempfile.TemporaryDirectory() as scratch,
        sample_site(Path(scratch)) as site,
        sync_playwright() as tool,
    ):
        browser = tool.chromium.launch(executable_path=find_chromium(), args=OFFLINE)
        page = browser.new_page(viewport={"width": 1280, "height": 790})
        page.goto(site.address)
        page.locator("#problems .rows").wait_for()
        session = page.context.new_cdp_session(page)
        picture = session.send("Page.captureScreenshot", {"format": "webp", "quality": 88})["data"]
        (CHECKOUT / "docs/packs/web-ui.webp").write_bytes(base64.b64decode(picture))
