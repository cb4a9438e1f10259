"""Signing in by OpenID Connect to a portal that nginx serves under a path."""

import os

from browser import Visitors, audit, check, chromium, crawl
from playwright.sync_api import Page, expect

PORTAL = os.environ["PORTAL"]
ADDRESSES = (
    "[...document.querySelectorAll('[href], [src], [action]')]"
    ".map(element => element.href || element.src || element.action)"
)


def at_provider(visitors: Visitors) -> Page:
    page = visitors.stranger()
    page.goto(f"{PORTAL}/guide")
    page.get_by_role("link", name="Sign in with").click()
    return page


def consent(page: Page, name: str) -> None:
    page.locator("[name=login]").fill(name)
    page.locator("[name=password]").fill("any")
    page.get_by_role("button", name="Sign-in").click()
    page.get_by_role("button", name="Continue").click()


with chromium() as visitors:
    with check("OIDC signs ann in, and takes her to the page that she asked for"):
        ann = at_provider(visitors)
        with ann.expect_request(f"{PORTAL}/oidc/callback?*") as callback:
            consent(ann, "ann")
        expect(ann.locator(".who")).to_have_text("ann")
        expect(ann).to_have_url(f"{PORTAL}/guide")

    with check("another browser's answer, a refusal and a system account sign nobody in"):
        other = at_provider(visitors)
        other.goto(callback.value.url)
        expect(other.locator("main")).to_contain_text("begun in another browser")
        other = at_provider(visitors)
        other.get_by_role("link", name="Cancel").click()
        expect(other.locator("main")).to_contain_text("did not sign you in")
        other = at_provider(visitors)
        consent(other, "root")
        expect(other.locator("main")).to_contain_text("system account")
        other.goto(f"{PORTAL}/")
        expect(other).to_have_url(f"{PORTAL}/login")
        audit(other)

    with check("behind nginx, every link, form and cookie stays under the portal's path"):
        for _ in crawl(ann, f"{PORTAL}/", set()):
            strays = [url for url in ann.evaluate(ADDRESSES) if not url.startswith(f"{PORTAL}/")]
            assert not strays, f"{ann.url} leads to {strays}"
        [cookie] = [one for one in ann.context.cookies() if "hpcsite" in one["name"]]
        assert (cookie["path"], cookie["secure"], cookie["httpOnly"]) == ("/hpc", True, True)

    with check("signing out ends the sign-in, not only its cookie"):
        kept = {"Cookie": f"{cookie['name']}={cookie['value']}"}
        assert other.request.get(f"{PORTAL}/guide", headers=kept, max_redirects=0).ok
        ann.locator(".who").click()
        ann.get_by_role("button", name="Sign out").click()
        expect(ann.get_by_role("status")).to_have_text("You have signed out.")
        assert other.request.get(f"{PORTAL}/guide", headers=kept, max_redirects=0).status == 303
