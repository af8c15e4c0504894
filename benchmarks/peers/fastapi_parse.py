"""The floor: a FastAPI route that parses truthserum's request body, and does nothing else."""

from typing import Any

from fastapi import FastAPI
from pydantic import BaseModel


class Rows(BaseModel):
    rows: list[dict[str, Any]]


app = FastAPI()


@app.post("/predict")
async def predict(body: Rows) -> int:
    return len(body.rows)


@app.get("/ready")
async def ready() -> bool:
    return True
