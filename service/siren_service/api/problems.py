"""Every error answer: JSON that names the field and the cause."""

import json
from collections.abc import Mapping
from typing import Any

from fastapi import Request, Response
from fastapi.exceptions import RequestValidationError
from pydantic import BaseModel, Field
from starlette.exceptions import HTTPException

from siren_model.errors import InputError, SirenError
from siren_service.errors import Conflict, FieldError, NotFound, Unavailable

MOST_PROBLEMS = 20
ONE, MANY = "(one)", "(many)"  # the tags of a body that is one thing or a list of them
STATUSES = {NotFound: 404, Conflict: 409, InputError: 422, Unavailable: 503}


class Problem(BaseModel):
    field: str | None = Field(examples=["3.rating"])
    message: str = Field(examples=["7 is outside the scale of 1 to 5"])


class Problems(BaseModel):
    detail: list[Problem]


class Refusal(SirenError):
    """A request turned away before any route sees it."""

    def __init__(self, status: int, field: str, message: str) -> None:
        super().__init__(message)
        self.status, self.field = status, field


def explain(error: Exception) -> Response:
    if isinstance(error, RequestValidationError):
        return _answer(422, list(map(_describe, error.errors()[:MOST_PROBLEMS])))
    if isinstance(error, HTTPException):
        field = "body" if error.status_code == 400 else None
        return _answer(error.status_code, [(field, error.detail)], error.headers)
    if isinstance(error, Refusal):
        return _answer(error.status, [(error.field, str(error))])
    for kind, status in STATUSES.items():
        if isinstance(error, kind):
            field = error.field if isinstance(error, FieldError) else None
            return _answer(status, [(field, str(error))])
    return _answer(500, [(None, "an internal error, logged under this answer's X-Request-ID")])


async def handle(_: Request, error: Exception) -> Response:
    return explain(error)


def _describe(problem: Mapping[str, Any]) -> tuple[str | None, str]:
    place, *path = problem["loc"]
    if problem["type"] == "json_invalid":
        return "body", f"Not valid JSON at character {path[0]}: {problem['ctx']['error']}"
    field = ".".join(str(part)[:100] for part in path if part not in (ONE, MANY)) or place
    if problem["type"] == "string_pattern_mismatch":
        return field, "Text must not contain the NUL character"
    return field, problem["msg"].removeprefix("Value error, ")


def _answer(
    status: int, problems: list[tuple[str | None, str]], headers: Mapping[str, str] | None = None
) -> Response:
    detail = [{"field": field, "message": message} for field, message in problems]
    extra = {401: {"WWW-Authenticate": "Bearer"}, 503: {"Retry-After": "1"}}.get(status, headers)
    return Response(json.dumps({"detail": detail}), status, extra, "application/json")
