import os
from contextlib import asynccontextmanager

from fastapi import FastAPI
from fastapi.responses import JSONResponse
from sqlalchemy import make_url
from sqlalchemy.ext.asyncio import AsyncSession, create_async_engine
from sqlalchemy.orm import DeclarativeBase, Mapped, mapped_column
from tasks import Period, build_report

from forebay import JobNotFound
from forebay.client import outbox


class Base(DeclarativeBase):
    pass


class ReportRequest(Base):
    __tablename__ = "report_requests"
    job_id: Mapped[str] = mapped_column(primary_key=True)
    tenant: Mapped[str]


outbox.define_table(Base.metadata)
engine = create_async_engine(make_url(os.environ["APP_DATABASE_URL"]).set(drivername="postgresql+asyncpg"))


@asynccontextmanager
async def lifespan(app: FastAPI):
    async with engine.begin() as connection:
        await connection.run_sync(Base.metadata.create_all)
    yield


app = FastAPI(lifespan=lifespan)
app.add_exception_handler(JobNotFound, lambda *_: JSONResponse({"detail": "No such report"}, 404))


@app.post("/tenants/{tenant}/reports", status_code=202)
async def request_report(tenant: str, period: Period):
    async with AsyncSession(engine) as session, session.begin():  # the row and the job are stored together
        run = await build_report.using(connection=session).aenqueue(tenant, period)
        session.add(ReportRequest(job_id=run.id, tenant=tenant))
    return {"id": run.id}


@app.get("/reports/{id}")
async def show_report(id: str):
    run = build_report.handle(id)
    if (state := await run.astate()) == "delivered":
        return {"state": state, "report": await run.aresult()}
    return {"state": state, "progress": await run.aprogress()}


@app.delete("/reports/{id}")
async def cancel_report(id: str):
    return {"cancelled": await build_report.handle(id).acancel()}
