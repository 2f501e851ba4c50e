"""The support desk behind FastAPI: `uvicorn api:app`.

It has no logins. Put yours before it, above all before the staff's two routes.
"""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from typing import Annotated, Any, Literal

import afsmc
from fastapi import Body, FastAPI, Header, HTTPException, Request
from fastapi.responses import JSONResponse

import shop

STATUS = {afsmc.UnknownKey: 404, afsmc.InvalidInput: 422, afsmc.Busy: 429}

host = afsmc.Host(shop.machine, store="support.db", ops=shop.ops, model=shop.model)


@asynccontextmanager
async def lifespan(_: FastAPI) -> AsyncIterator[None]:
    async with host:
        yield


app = FastAPI(title="Support desk", lifespan=lifespan)


@app.exception_handler(afsmc.Error)
async def explain(_: Request, error: afsmc.Error) -> JSONResponse:
    return JSONResponse({"detail": str(error)}, STATUS.get(type(error), 503))


@app.post("/customers/{customer}/messages")
async def write(
    customer: str,
    body: Annotated[str, Body(embed=True)],
    idempotency_key: Annotated[str | None, Header()] = None,
) -> dict[str, Any]:
    records = await host.send(customer, "message", body=body, idempotency_key=idempotency_key)
    return {"states": records[-1]["states"]}


@app.get("/customers/{customer}")
async def show(customer: str) -> dict[str, Any]:
    run = await host.get(customer)
    told = list(shop.outbox[customer].values())
    return {"states": run["states"], "refunds": run["values"]["refunds"], "told": told}


@app.get("/approvals")
async def waiting() -> list[str]:
    return [run["key"] async for run in host.runs(state="approving")]


@app.post("/approvals/{customer}/{decision}")
async def decide(customer: str, decision: Literal["approve", "reject"]) -> dict[str, Any]:
    await host.get(customer)  # Else the event would start a run.
    records = await host.send(customer, decision)
    if records[0]["outcome"] == "refused":
        raise HTTPException(409, "no refund is waiting for approval")
    return {"states": records[-1]["states"]}
