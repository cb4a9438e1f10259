"""Saves a token of ann's, with every scope, as the file `token`."""

from pathlib import Path

from browser import chromium

with chromium() as visitors:
    page = visitors.signed_in("ann")
    page.locator(".who").click()
    page.get_by_label("What it is for").fill("schemathesis")
    for scope in page.get_by_role("checkbox").all():
        scope.check()
    page.get_by_role("button", name="Make a token").click()
    Path("token").write_text(page.locator("#token").inner_text())
