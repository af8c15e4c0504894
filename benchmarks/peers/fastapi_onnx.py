"""A plain FastAPI app over the stock export of the voters, which batches the requests that are waiting.

`benchmarks.speed.serving` starts this, with the graph's path in MODEL_FILE.
"""

import asyncio
import os
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

import numpy as np
from fastapi import FastAPI
from pydantic import BaseModel

from benchmarks.peers.stock_majority import StockMajority


class Rows(BaseModel):
    rows: list[list[float]]


class Labels(BaseModel):
    labels: list[int]


_BATCH_ROWS = 256
_waiting: asyncio.Queue[tuple[np.ndarray, asyncio.Future[list[int]]]] = asyncio.Queue()


async def _run_batches() -> None:
    model = StockMajority(os.environ["MODEL_FILE"])
    while True:
        batch = [await _waiting.get()]
        while not _waiting.empty() and sum(len(rows) for rows, _ in batch) < _BATCH_ROWS:
            batch.append(_waiting.get_nowait())
        labels = (
            await asyncio.to_thread(model.predict, np.concatenate([rows for rows, _ in batch]))
        ).tolist()
        for rows, future in batch:
            if not future.cancelled():
                future.set_result(labels[: len(rows)])
            labels = labels[len(rows) :]


@asynccontextmanager
async def _lifespan(_app: FastAPI) -> AsyncIterator[None]:
    batches = asyncio.create_task(_run_batches())
    yield
    batches.cancel()


app = FastAPI(lifespan=_lifespan)


@app.post("/predict")
async def predict(body: Rows) -> Labels:
    future = asyncio.get_running_loop().create_future()
    _waiting.put_nowait((np.array(body.rows, dtype=np.float32), future))
    return Labels(labels=await future)


@app.get("/ready")
async def ready() -> bool:
    return True
