"""browse.py PAGE SCENARIO [SCREENSHOT_FOLDER]: uses a page in Chromium, and prints what it shows as JSON."""

import json
import shutil
import sys
import time
from pathlib import Path

from playwright.sync_api import sync_playwright


def weight(page):
    return float(page.get_attribute("#flame-total", "data-weight"))


def totals(page):
    found = {}
    for button in page.locator("#flame-kinds button").all():
        button.click()
        found[button.inner_text()] = weight(page)
        page.check("#invert")
        assert weight(page) == found[button.inner_text()]
        page.uncheck("#invert")
    return found


def use_flames(page):
    page.click("#flame-kinds >> text=Allocation")
    page.fill("#flame-search", "PARSE_request")
    assert "matches the search" in page.inner_text("#flame-total")
    page.check("#invert")
    page.hover("#flame", position={"x": 5, "y": 30})
    hovered = page.inner_text("#flame-detail")
    assert "parse_request" in hovered and "troubled.c:7" in hovered, hovered
    page.mouse.move(0, 0)
    page.focus("#flame")
    names = []
    for key in ["ArrowDown", "ArrowRight", "ArrowRight", "ArrowRight"]:
        page.keyboard.press(key)
        names.append(page.inner_text("#flame-detail"))
    assert any(name.startswith("=1+1</script><img") for name in names), names
    assert page.is_disabled("#unzoom")
    page.keyboard.press("Enter")
    assert page.is_enabled("#unzoom")
    page.keyboard.press("Escape")
    assert page.is_disabled("#unzoom")


def use_range(page):
    whole, events = weight(page), page.inner_text("#event-count")
    page.locator("#lanes").scroll_into_view_if_needed()
    box = page.locator("#lanes").bounding_box()
    page.mouse.move(box["x"] + 1, box["y"] + 50)
    page.mouse.down()
    page.mouse.move(box["x"] + box["width"] * 59.5 / 120, box["y"] + 50)
    page.mouse.up()
    first_half = weight(page)
    assert 0 < first_half < whole and page.inner_text("#event-count") != events
    page.click("#whole")
    page.focus("#from")
    for _ in range(60):
        page.keyboard.press("ArrowRight")
    assert first_half + weight(page) == whole
    page.click("#whole")
    page.fill("#event-search", "</script>")
    page.select_option("#event-type", "jdk.JavaMonitorEnter")
    assert page.locator("#event-table tbody tr").count() > 5
    page.click("text=Show in the flame graph >> nth=0")
    assert page.input_value("#flame-search") == "remember_session"


path, scenario, *pictures = sys.argv[1:]
address, problems, seen = Path(path).resolve().as_uri(), [], {}
with sync_playwright() as playwright:
    browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
    for scheme, width in [("light", 1280), ("dark", 390)]:
        page = browser.new_page(color_scheme=scheme, viewport={"width": width, "height": 900})
        page.on("console", lambda message: problems.append(message.text))
        page.on("pageerror", lambda error: problems.append(str(error)))
        page.on("dialog", lambda dialog: problems.append(dialog.message))
        page.on("request", lambda request: request.url == address or problems.append(request.url))
        start = time.monotonic()
        page.goto(address)
        page.wait_for_selector("#headline:not(:empty)")
        seen.setdefault("seconds", time.monotonic() - start)
        assert page.evaluate("document.documentElement.scrollWidth") <= width and page.locator("img").count() == 0
        for folder in pictures:
            page.screenshot(path=f"{folder}/{Path(path).stem}-{scheme}.png", full_page=True)
        seen |= {"text": page.inner_text("main"), "findings": page.locator("#findings h3").all_inner_texts()}
        seen |= {"lanes": page.locator(".lane p").all_inner_texts(), "totals": totals(page)}
        if scenario == "use":
            use_flames(page)
            use_range(page)
        if scenario == "search":
            page.check("#invert")
            page.hover("#flame", position={"x": 5, "y": 30})
            seen["hovered"] = page.inner_text("#flame-detail")
assert not problems, problems
print(json.dumps(seen))
