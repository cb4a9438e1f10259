"""Visits the portal in headless Chromium, and audits what it shows."""

import os
import re
import shutil
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from urllib.parse import parse_qs, urldefrag, urlsplit

from playwright.sync_api import Browser, ConsoleMessage, Locator, Page, expect, sync_playwright

# Only turns a hang into a failure.
PATIENCE_MS = 60_000
FLAGS = [
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-gpu",
    "--disable-quic",
    "--disable-sync",
    "--no-first-run",
    # Nothing beyond loopback has an address.
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
]
AXE = Path(os.environ["AXE"]).read_text()


def hpcsite(*args: str) -> str:
    return subprocess.check_output(["hpcsite", *args], stderr=subprocess.PIPE, text=True).strip()


@contextmanager
def check(claim: str) -> Iterator[None]:
    yield
    print(f"  ok  {claim}")


class Visitors:
    """Each page has cookies of its own. `faults` gathers script errors and breaches of the CSP."""

    def __init__(self, browser: Browser) -> None:
        self.browser = browser
        self.faults: list[str] = []

    def stranger(self) -> Page:
        # The lab's own authority is unknown to Chromium; curl checks the chain.
        page = self.browser.new_page(ignore_https_errors=True)
        page.set_default_timeout(PATIENCE_MS)
        page.on("console", self.hear)
        page.on("pageerror", lambda error: self.faults.append(f"{page.url}: {error}"))
        page.on("dialog", lambda dialog: dialog.accept())
        return page

    def signed_in(self, user: str) -> Page:
        page = self.stranger()
        page.goto(hpcsite("login", "--user", user))
        expect(page.locator(".who")).to_have_text(user)
        return page

    def hear(self, message: ConsoleMessage) -> None:
        if "Content Security Policy" in message.text:
            self.faults.append(f"{message.location['url']}: {message.text}")


@contextmanager
def chromium() -> Iterator[Visitors]:
    """Fails at its end if any page had a fault."""
    expect.set_options(timeout=PATIENCE_MS)
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=FLAGS)
        visitors = Visitors(browser)
        yield visitors
        browser.close()
    assert not visitors.faults, "\n".join(visitors.faults)


def tab_to(page: Page, target: Locator) -> None:
    """Moves the focus with the Tab key alone."""
    target.wait_for()
    for _ in range(100):
        if target.evaluate("element => element === document.activeElement"):
            return
        page.keyboard.press("Tab")
    raise AssertionError(f"the Tab key never reaches {target}")


def flaws(page: Page) -> list[str]:
    """What is serious to axe-core, or too wide, on a phone in the dark and at a desk by day."""
    page.wait_for_load_state()
    page.evaluate(AXE)
    page.evaluate("document.querySelectorAll('details').forEach(part => part.open = true)")
    found = []
    for width, is_dark in [(375, True), (1280, False)]:
        page.set_viewport_size({"width": width, "height": 800})
        page.emulate_media(color_scheme="dark" if is_dark else "light")
        place = f"{page.url} at {width} px"
        if page.evaluate("document.documentElement.scrollWidth") > width:
            found.append(f"{place}: it scrolls sideways")
        results = page.evaluate("axe.run({resultTypes: ['violations'], preload: false})")
        found += [
            f"{place}: {rule['id']}: {node['html'][:200]}"
            for rule in results["violations"]
            if rule["impact"] in ("serious", "critical")
            for node in rule["nodes"][:3]
        ]
    return found


def audit(page: Page) -> None:
    found = flaws(page)
    assert not found, "\n".join(found)


def kind_of(url: str) -> str:
    """The same for addresses that differ only in a number, a project or a query's values."""
    parts = urlsplit(url)
    path = re.sub(r"(?<=/projects/)[^/]+|\d+", "*", parts.path)
    return f"{path}?{','.join(sorted(parse_qs(parts.query)))}"


def crawl(page: Page, home: str, seen: set[str]) -> Iterator[None]:
    """Opens one page of each kind that links lead to, leaving out and adding to those `seen`."""
    waiting = [home]
    seen.add(kind_of(home))
    while waiting:
        response = page.goto(waiting.pop())
        assert response and response.ok, f"a link leads to {page.url}, which fails"
        yield
        for link in page.evaluate("[...document.links].filter(a => !a.hidden).map(a => a.href)"):
            url = urldefrag(link).url
            is_file = "format=" in url or url.endswith(".json")
            if url.startswith(home) and not is_file and kind_of(url) not in seen:
                seen.add(kind_of(url))
                waiting.append(url)
