"""Every error answer: JSON that names the field and the cause."""

import json
from collections.abc import Mapping
from typing import Any

from fastapi import Request, Response
from fastapi.exceptions import RequestValidationError
from pydantic import BaseModel, Field
from starlette.exceptions import HTTPException

from siren_model.errors import InputError, SirenError
from siren_model.ranking.conditions import FilterError
from siren_model.ranking.options import NO_NUL, OptionError
from siren_service.errors import Conflict, FieldError, NotFound, Unavailable

MOST_PROBLEMS = 20
STATUSES = {NotFound: 404, Conflict: 409, InputError: 422, Unavailable: 503}


class Problem(BaseModel):
    field: str | None = Field(examples=["3.rating"])
    message: str = Field(examples=["7 is outside the scale of 1 to 5"])
    position: int | None = Field(
        default=None, description="In a filter, the number of characters before the fault."
    )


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
        return _answer(error.status_code, [_problem(field, error.detail)], error.headers)
    if isinstance(error, Refusal):
        return _answer(error.status, [_problem(error.field, str(error))])
    if isinstance(error, OptionError):
        return _answer(422, [_problem(error.field, error.message, error.position)])
    for kind, status in STATUSES.items():
        if isinstance(error, kind):
            field = error.field if isinstance(error, FieldError) else None
            return _answer(status, [_problem(field, str(error))])
    message = "an internal error, logged under this answer's X-Request-ID"
    return _answer(500, [_problem(None, message)])


async def handle(_: Request, error: Exception) -> Response:
    return explain(error)


def _describe(problem: Mapping[str, Any]) -> Problem:
    place, *path = problem["loc"]
    cause = problem.get("ctx", {}).get("error")
    if problem["type"] == "json_invalid":
        return _problem("body", f"Not valid JSON at character {path[0]}: {cause}")
    field = ".".join(str(part)[:100] for part in path) or place
    if problem["type"] == "string_pattern_mismatch" and problem["ctx"]["pattern"] == NO_NUL:
        return _problem(field, "Text must not contain the NUL character")
    position = cause.position if isinstance(cause, FilterError) else None
    return _problem(field, problem["msg"].removeprefix("Value error, "), position)


def _problem(field: str | None, message: str, position: int | None = None) -> Problem:
    """Not validated: what it repeats of a request may not be valid Unicode."""
    return Problem.model_construct(field=field, message=message, position=position)


def _answer(
    status: int, problems: list[Problem], headers: Mapping[str, str] | None = None
) -> Response:
    detail = [each.model_dump(exclude_defaults=True) for each in problems]
    extra = {401: {"WWW-Authenticate": "Bearer"}, 503: {"Retry-After": "1"}}.get(status, headers)
    return Response(json.dumps({"detail": detail}), status, extra, "application/json")
