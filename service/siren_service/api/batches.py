"""Bodies that are long lists. Validating one at a stroke would hold up every other request.

A route declares `posted: OneOrMany[Rating]`, which documents the body and leaves it as parsed,
and calls `await one_or_many(posted, Rating, services)`.
"""

from collections.abc import Callable
from functools import cache
from typing import Annotated, Any

from fastapi.exceptions import RequestValidationError
from pydantic import Field, SkipValidation, TypeAdapter, ValidationError

from siren_service import limits
from siren_service.api.context import Services
from siren_service.errors import FieldError

ENTRIES_PER_STEP = 250

type Many[T] = SkipValidation[Annotated[list[T], Field(max_length=limits.BATCH)]]
type OneOrMany[T] = SkipValidation[T | Annotated[list[T], Field(max_length=limits.BATCH)]]


async def one_or_many[T](body: object, kind: type[T], services: Services) -> list[T]:
    if isinstance(body, list):
        return await many(body, kind, services)
    try:
        entries: list[T] = _adapter(kind).validate_python([body])
    except ValidationError as error:
        raise _refusal(error, None) from None
    return entries


async def many[T](body: object, kind: type[T], services: Services, field: str = "") -> list[T]:
    """`field` names the list, where it is not the whole body."""
    if not isinstance(body, list):
        raise FieldError(field or "body", "Input should be a valid list")
    if len(body) > limits.BATCH:
        raise FieldError(field or "body", f"the limit is {limits.BATCH} entries in a batch")
    entries: list[T] = []
    for start in range(0, len(body), ENTRIES_PER_STEP):
        if start:
            await services.worker.pacer.step()
        try:
            entries += _adapter(kind).validate_python(body[start : start + ENTRIES_PER_STEP])
        except ValidationError as error:
            raise _refusal(error, start, *filter(None, [field])) from None
    return entries


def _list_adapter(kind: Any) -> TypeAdapter[list[Any]]:
    return TypeAdapter(list[kind])


_adapter: Callable[[Any], TypeAdapter[list[Any]]] = cache(_list_adapter)


def _refusal(error: ValidationError, start: int | None, *field: str) -> RequestValidationError:
    """Names each entry by its place in the whole list. `start` is None for a lone entry."""
    problems = []
    for problem in error.errors(include_url=False, include_input=False):
        at, *inside = problem["loc"]
        place = [] if start is None else [start + int(at)]
        problems.append({**problem, "loc": ("body", *field, *place, *inside)})
    return RequestValidationError(problems)
