"""Long values and large text fit the console's pages, also those that its menu does not lead to directly."""

import pytest
from playwright.async_api import expect

from tests.harness.browser import open_page
from tests.harness.site import ADMIN_TOKEN, one_hook

pytestmark = pytest.mark.system

LONG = "Donaudampfschiff" * 12


async def test_reports_previews_batches_and_bulk_operations_fit_a_phone(site, api):
    instance = await site.start(one_hook(api))
    batch = await site.batch([{"data": {"name": LONG, "email": f"{'a' * 60}@example.com", "n": n}} for n in range(2)])
    await site.settled()
    too_wide = []

    async with open_page(viewport={"width": 375, "height": 700}) as page:

        async def measure(shown_text):
            await page.locator("main").get_by_text(shown_text).first.wait_for()
            for size in ("100%", "200%"):
                await page.evaluate("size => (document.documentElement.style.fontSize = size)", size)
                if await page.evaluate("document.documentElement.scrollWidth") > 375:
                    too_wide.append((page.url, size))

        page.on("dialog", lambda dialog: dialog.accept())
        await page.goto(instance.admin_url)
        await page.get_by_label("Token").fill(ADMIN_TOKEN)
        await page.get_by_role("button", name="Sign in").click()
        await page.get_by_role("button", name="Sign out").wait_for(state="attached")
        for path, button, shown_text in (
            ("/reports?by=day,form&field=name", None, LONG),
            ("/destinations/hook/preview", "Preview with values", LONG),
            (f"/batches/{batch['batch_id']}", None, "hook"),
            ("/mismatches", None, "mismatch"),
            ("/destinations/hook/resend", "Dry run", "Would resend 2"),
        ):
            await page.goto(instance.admin_url + path)
            if button:
                await page.get_by_role("button", name=button).click()
            await measure(shown_text)
        await page.get_by_role("button", name="Resend").first.click()
        await measure("2 delivered")

    assert too_wide == []


async def test_long_names_neither_widen_a_desktop_page_nor_squeeze_other_columns(site, api):
    destination, integration = "newsletter_for_existing_customers_europe", "mailer_account_of_the_marketing_team"
    instance = await site.start(one_hook(api).replace("hook", destination).replace("acme", integration))
    await site.post({"name": LONG})
    await site.settled()

    async with open_page(viewport={"width": 1280, "height": 700}) as page:
        await page.goto(instance.admin_url)
        await page.get_by_label("Token").fill(ADMIN_TOKEN)
        await page.get_by_role("button", name="Sign in").click()
        await expect(page.locator(f"#to-{destination}")).to_contain_text(f"through {integration}")
        pause = await page.get_by_role("button", name=f"Pause {integration}").bounding_box()
        assert pause["x"] + pause["width"] < 1280

        await page.goto(instance.admin_url + "/reports?by=day,form&field=name")
        day = await page.locator("td .name").first.bounding_box()
        assert day["height"] < 30, "the date takes more than one line"
