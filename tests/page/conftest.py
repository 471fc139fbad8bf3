import os
import shutil
from pathlib import Path

import pytest
from playwright.sync_api import expect, sync_playwright

SCREENS = {
    "phone": {"viewport": {"width": 390, "height": 800}, "has_touch": True, "is_mobile": True},
    "desktop": {"viewport": {"width": 1280, "height": 800}},
}

expect.set_options(timeout=60_000)


@pytest.fixture
def open_page():
    """Set SCREENSHOTS to a folder to keep what the tests saw."""
    if not (chromium := shutil.which("chromium")):
        pytest.skip("chromium is not on the PATH")
    errors = []
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=chromium, args=["--disable-background-networking"])

        def opened(link, screen="desktop", locale="en"):
            page = browser.new_context(locale=locale, **SCREENS[screen]).new_page()
            page.set_default_timeout(60_000)
            page.on("pageerror", lambda error: errors.append(str(error)))
            page.on("console", lambda message: "TypeError" in message.text and errors.append(message.text))
            page.on("dialog", lambda dialog: dialog.accept())

            def look(name):
                assert page.evaluate("document.documentElement.scrollWidth") <= page.viewport_size["width"]
                if folder := os.environ.get("SCREENSHOTS"):
                    page.evaluate("scrollTo(0, 0)")
                    page.wait_for_timeout(900)
                    page.screenshot(path=Path(folder) / f"{screen}-{name}.png", full_page=True)

            page.look = look
            page.press_button = lambda name, nth=0: page.get_by_role("button", name=name, exact=True).nth(nth).click()
            page.goto(link)
            return page

        yield opened
        browser.close()
    assert not errors
