import csv

import pytest


@pytest.fixture
def act(page):
    """Press a button that opens a dialog, fill in its fields by label, and send it."""

    def act(button, **fields):
        page.get_by_role("button", name=f"{button}…").click()
        dialog = page.get_by_role("dialog")
        for label, value in fields.items():
            dialog.get_by_label(label.replace("_", " ")).fill(value)
        dialog.locator(".primary").click()
        dialog.wait_for(state="detached")

    return act


@pytest.fixture
def download(page):
    """Press a button, and give the text of the file that it saves."""

    def download(button):
        with page.expect_download() as saved:
            page.get_by_role("button", name=button).click()
        return saved.value.path().read_text(encoding="utf-8-sig")

    return download


@pytest.fixture
def exported(download):
    return lambda: list(csv.DictReader(download("Export CSV").splitlines(keepends=True)))
