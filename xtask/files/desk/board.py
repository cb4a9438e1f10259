"""The board by drag, by keyboard and with no script. bob is support, and nobody asks."""

from pathlib import Path
from urllib.parse import urljoin

from browser import audit, check, chromium, hpcsite, tab_to
from playwright.sync_api import Locator, Page, expect

SUBJECT = "งานค้าง <b>all</b> day"


def lane(page: Page, title: str) -> Locator:
    return page.get_by_role("region", name=title)


def card(within: Page | Locator) -> Locator:
    return within.get_by_role("link", name=SUBJECT)


def ask(page: Page) -> None:
    page.get_by_role("link", name="Help", exact=True).click()
    page.get_by_label("What it is about").fill(SUBJECT)
    page.get_by_label("What you did").fill("cp: Disk quota exceeded")
    page.get_by_role("button", name="Continue").click()
    expect(page.locator("#known")).to_contain_text("full quota")
    audit(page)
    Path("log.html").write_text("<script>alert(1)</script>")
    page.get_by_label("Files").set_input_files("log.html")
    page.get_by_role("button", name="Send the ticket").click()
    with page.expect_download() as download:
        page.get_by_role("link", name="log.html").click()
    assert download.value.path().read_text() == Path("log.html").read_text()


def move_without_script(page: Page, board: str) -> None:
    page.goto(hpcsite("login", "--user", "bob"))
    page.goto(board)
    article = page.get_by_role("article").filter(has=card(page))
    article.locator("summary").click()
    article.get_by_role("button", name="Waiting for Users").click()
    expect(card(lane(page, "Waiting for Users"))).to_be_visible()


with chromium() as visitors:
    user, bob = visitors.signed_in("nobody"), visitors.signed_in("bob")
    board = urljoin(bob.url, "desk")
    with check("a user is shown a fix, sends a ticket, and its file is only downloaded"):
        ask(user)
    with check("a card is dragged to another column"):
        bob.goto(board)
        card(bob).drag_to(lane(bob, "Pending Acknowledgement"))
        expect(card(lane(bob, "Pending Acknowledgement"))).to_be_visible()
    with check("the keyboard reaches a card and moves it, and the focus follows"):
        tab_to(bob, card(bob))
        bob.keyboard.press("3")
        expect(card(lane(bob, "In Progress"))).to_be_focused()
        bob.wait_for_load_state()
        bob.keyboard.press("ArrowLeft")
        expect(card(bob)).not_to_be_focused()
        audit(bob)
    with check("a card moves with scripts turned off"):
        move_without_script(visitors.browser.new_page(java_script_enabled=False), board)
    with check("a card dropped on Resolved asks for the solution, which the user accepts"):
        bob.goto(board)
        card(bob).drag_to(lane(bob, "Resolved"))
        bob.get_by_label("Your reply").fill("Delete the core files.")
        bob.get_by_role("button", name="Resolve", exact=True).click()
        expect(bob.locator(".solution")).to_be_visible()
        user.reload()
        audit(user)
        user.get_by_role("button", name="Solved").click()
        expect(user.locator("h1")).to_contain_text("Closed")
    with check("the staff's other pages pass axe-core, on a phone and at a desk"):
        for path in ["tickets/1", "desk/tickets", "desk/mail"]:
            bob.goto(urljoin(board, path))
            audit(bob)
