"""The service as a tutorial would write it, and a route that does nothing, to measure against."""

import os
import time
from pathlib import Path

import numpy as np
from fastapi import FastAPI, Response
from pydantic import BaseModel
from sqlalchemy import create_engine, select, text

from siren_model.bundle.model import Model
from siren_service.store.schema.feedback import ratings, users

engine = create_engine(os.environ["SIREN_DATABASE_URL"], pool_size=40)
model = Model.load(Path(os.environ["TEXTBOOK_BUNDLE"]))
index = model.indexes["items"].searcher
item_ids = model.item_ids.names(np.arange(len(model.item_ids)))
row_of_key = {
    int(key): row for row, key in enumerate(model.user_ids.names(np.arange(len(model.user_ids))))
}
with engine.connect() as opened:
    key_of = dict(opened.execute(select(users.c.id, users.c.key)).all())

app = FastAPI()


class Item(BaseModel):
    item_id: str
    score: float


class Answer(BaseModel):
    user_id: str
    items: list[Item]


class Rating(BaseModel):
    user_id: str
    item_id: str
    rating: float


@app.get("/users/{user_id}/recommendations")
def recommendations(user_id: str, k: int = 20) -> Answer:
    key = key_of[user_id]
    with engine.connect() as connection:
        query = select(ratings.c.item_id).where(ratings.c.user_key == key)
        rated = set(connection.execute(query).scalars())
    scores, rows = index.search(model.user_vectors[row_of_key[key]][None], k + len(rated))
    found = zip((item_ids[row] for row in rows[0]), scores[0], strict=True)
    best = [pair for pair in found if pair[0] not in rated][:k]
    return Answer(user_id=user_id, items=[Item(item_id=i, score=score) for i, score in best])


@app.post("/ratings")
def rate(rating: Rating) -> dict[str, int]:
    upsert = text(
        """INSERT INTO ratings VALUES (:key, :item_id, :rating, :now)
           ON CONFLICT (user_key, item_id) DO UPDATE SET rating = :rating, rated_at = :now"""
    )
    values = {"key": key_of[rating.user_id], "now": time.time_ns() // 1000}
    with engine.begin() as connection:
        connection.execute(upsert, rating.model_dump() | values)
    return {"stored": 1}


@app.get("/constant")
async def constant() -> Response:
    return Response(b'{"items":[]}', media_type="application/json")
