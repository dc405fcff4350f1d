"""Tasks share a deployment with forms, and the tools for leads tell the two apart."""

from forebay.client import AsyncClient
from forebay.client.tasks import NewTask
from tests.harness.site import API_TOKEN

LINK = {"name": "https://example.org/photo.png"}
# Visitors post to the form `signup`, and the job of the same name handles their posts.
TABLES = "[forms.signup]\npublic = true\n[jobs.signup]\n"


async def a_lead_and_a_task(site):
    await site.start(TABLES)
    [task] = await AsyncClient(site.url, API_TOKEN).enqueue("resize", [NewTask(LINK)], settings={})
    return await site.post(LINK, form="signup"), task.id


async def test_a_search_for_spam_leaves_tasks_alone_unless_they_are_named(site):
    lead, task = await a_lead_and_a_task(site)

    async def selected(*arguments):
        return (await site.cli("spam", *arguments, "--json")).json()["ids"]

    assert await selected("--form", "resize", "--dry-run") == await selected(task, "--dry-run") == [task]
    assert await selected("--when", "data.name is linking") == await selected("--since", "1h") == [lead]
    assert (await site.delivery(task, "resize"))["state"] == "pending"


async def test_a_report_counts_the_leads_that_a_job_handles_and_no_tasks(site):
    await a_lead_and_a_task(site)

    report = (await site.cli("report", "--by", "form", "--json")).json()

    assert [(each["group"], each["leads"]) for each in report["groups"]] == [(["signup"], 1)]
