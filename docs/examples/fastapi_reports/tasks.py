import asyncio
from datetime import date, timedelta
from decimal import Decimal

from pydantic import BaseModel

from forebay import Worker, current_job

worker = Worker()


class Period(BaseModel):
    first: date
    last: date


class Report(BaseModel):
    days: int
    revenue: Decimal


async def fetch_revenue(tenant: str, day: date) -> Decimal:
    await asyncio.sleep(0.01)  # stands for a call to the tenant's API
    return Decimal("19.90")


# Tenants take turns, so that one tenant's many reports delay no other tenant's.
@worker.task(partition_by="tenant", partition_concurrency=2, idempotent=True)
async def build_report(tenant: str, period: Period) -> Report:
    days, revenue = (period.last - period.first).days + 1, Decimal(0)
    for done in range(days):
        current_job().progress(done, days)
        revenue += await fetch_revenue(tenant, period.first + timedelta(days=done))
    return Report(days=days, revenue=revenue)
