import pytest

from tests.connectors.vendors import KINDS, form, simulate


@pytest.mark.slow
async def test_the_drill_stands_in_for_every_vendor(site, stack):
    vendors = [await simulate(stack, kind) for kind in KINDS]
    site.prepare(form(*KINDS) + "".join(vendor.tables(rate="50/s", integration='timeout = "1s"') for vendor in vendors))

    report = (await site.cli("drill", "--json", "--submissions", 100, "--outage", "2s")).json()

    assert (report["lost"], report["doubled"], report["delivered"] + report["held"]) == (0, 0, 100 * len(KINDS))
    assert not any(vendor.api.calls for vendor in vendors)
