"""From a proposal to a statement. `nobody` does research, ann administers and bob reviews."""

from pathlib import Path
from urllib.parse import urljoin

from browser import Visitors, audit, check, chromium, crawl, flaws, hpcsite, tab_to
from playwright.sync_api import Page, expect

TITLE = "การจำลองสภาพอากาศ <b>over</b> the Gulf"
# It writes each line only when the test lets it.
SCRIPT = """#!/bin/sh
echo first line
until [ -e second ]; do sleep 0.1; done
echo second line
until [ -e last ]; do sleep 0.1; done
"""


def press(page: Page, button: str) -> None:
    page.get_by_role("button", name=button).click()


def propose(page: Page) -> None:
    with page.expect_navigation():
        tab_to(page, page.get_by_role("link", name="Propose a project").first)
        page.keyboard.press("Enter")
    typed = {"Title": TITLE, "Short name": "monsoon", "Service units": "9000", "The work": "Rain."}
    for label, text in typed.items():
        tab_to(page, page.get_by_label(label))
        page.keyboard.type(text)
    tab_to(page, page.get_by_role("button", name="Send the proposal"))
    page.keyboard.press("Enter")
    expect(page.locator("h1")).to_contain_text("pending", ignore_case=True)
    expect(page.locator(".lead")).to_contain_text(TITLE)


def trim(page: Page, proposal: str) -> None:
    page.goto(proposal)
    page.get_by_label("Service units").fill("6000")
    press(page, "Approve")
    expect(page.get_by_role("alert")).to_be_visible()
    expect(page.get_by_label("Service units")).to_have_value("6000")
    audit(page)
    page.get_by_label("Note for the applicant").fill("Ask again when it is spent.")
    press(page, "Approve")
    expect(page.get_by_text("6,000 SU", exact=True)).to_be_visible()


def price(page: Page) -> None:
    page.get_by_role("link", name="Submit", exact=True).click()
    page.get_by_label("Script").fill(SCRIPT)
    page.get_by_label("Folder").fill(str(Path.cwd()))
    page.get_by_label("Time limit").fill("10")
    page.get_by_label("Cores a task").fill("3")
    press(page, "Show the price")
    expect(page.locator(".priced")).to_contain_text("30 SU")
    assert hpcsite("squeue", "-h") == ""
    audit(page)


def follow(page: Page) -> None:
    press(page, "Submit it")
    expect(page.locator("#output")).to_have_text("first line")
    audit(page)
    Path("second").touch()
    expect(page.locator("#output")).to_contain_text("second line")
    Path("last").touch()
    expect(page.locator("h1")).to_contain_text("completed", ignore_case=True)


def read_statement(page: Page) -> None:
    cost = page.locator("tfoot td").inner_text()
    assert float(cost) > 0
    page.get_by_role("link", name="monsoon").click()
    press(page, "Show the statement")
    expect(page.get_by_role("row").filter(has_text="nobody")).to_contain_text(cost)
    audit(page)
    with page.expect_download() as download:
        page.get_by_role("link", name="CSV").click()
    assert "nobody" in Path(download.value.path()).read_text()


def audit_all(visitors: Visitors, home: str) -> None:
    bad = visitors.stranger()
    bad.set_content("<input style='width: 500px'>")
    assert all(word in str(flaws(bad)) for word in ("label", "sideways")), "the audit is blind"
    seen: set[str] = set()
    found = []
    for page in [visitors.signed_in("nobody"), visitors.signed_in("ann"), visitors.stranger()]:
        for _ in crawl(page, home, seen):
            found += flaws(page)
        # The administrator has forms of her own on these.
        seen -= {"/projects/*?", "/projects?", "/jobs/*?", "/jobs?"}
    assert not found, "\n".join(found)
    assert {"/admin/log?", "/reports/review?year", "/guide?"} <= seen, seen


with chromium() as visitors:
    researcher = visitors.signed_in("nobody")
    home = urljoin(researcher.url, "/")
    audit(researcher)
    with check("a researcher proposes a project, in Thai and by keyboard alone"):
        propose(researcher)
    with check("a reviewer trims it; a refused form keeps what was typed"):
        trim(visitors.signed_in("bob"), researcher.url)
    with check("a job's price comes before it is queued"):
        price(researcher)
    with check("its output and its end appear by themselves"):
        follow(researcher)
    with check("the statement has what the receipt says"):
        read_statement(researcher)
    with check("no page is too wide for a phone, or has anything serious to axe-core"):
        audit_all(visitors, home)
