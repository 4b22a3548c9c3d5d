"""Query strings. An option that was silently dropped would give a wrong answer, so none is."""

import re
from collections.abc import Awaitable, Callable, Collection, Coroutine, Iterable
from difflib import get_close_matches
from functools import lru_cache
from itertools import starmap
from typing import Any, get_type_hints
from urllib.parse import parse_qsl

from fastapi import APIRouter, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.routing import APIRoute
from pydantic import BaseModel, TypeAdapter, ValidationError

from siren_service.api.context import services_of
from siren_service.errors import FieldError
from siren_service.serving.options import Name, from_text

CACHE_BUSTER = "_"
REMEMBERED_QUERIES, REMEMBERED_BYTES = 256, 1_000
_MEANT = {"limit": "k", "count": "k", "n": "k", "offset": "exclude", "page": "exclude"}
_ids: TypeAdapter[str] = TypeAdapter(Name)


def refuse_unknown(names: Iterable[str], known: Collection[str], advice: str = "") -> None:
    for name in names:
        if name in known or name == CACHE_BUSTER:
            continue
        written = name[:40].lower().partition("[")[0]
        near = get_close_matches(_MEANT.get(written, written), known, 1, cutoff=0.75)
        if near:
            advice = f"use {near[0]}"
        elif known:
            advice = f"the options are {', '.join(known)}"
        raise FieldError(name[:40] or "query", f"there is no such option: {advice}")


def add_query_route(
    router: APIRouter, path: str, endpoint: Callable[..., Awaitable[Response]], answer: type
) -> None:
    """A GET route for an endpoint that takes the path's ids, `options` and `services`.

    FastAPI's usual handler inspects every parameter, and every field of a query's model, in each
    request. For this many options that takes longer than all the rest of a cached list.
    """
    model = get_type_hints(endpoint)["options"]
    options = _Options(model)

    async def handler(request: Request) -> Response:
        given: dict[str, Any] = {"options": options.of(request), "services": services_of(request)}
        for name, text in request.path_params.items():
            try:
                given[name] = _ids.validate_python(text)
            except ValidationError as error:
                raise _refusal(error, "path", name) from None
        return await endpoint(**given)

    schemas = model.model_json_schema(ref_template="#/components/schemas/{model}")["properties"]
    in_path = {"in": "path", "required": True, "schema": _ids.json_schema(), "example": "7"}
    parameters = [in_path | {"name": name} for name in re.findall(r"\{(\w+)", path)]
    router.add_api_route(
        path,
        handler,
        name=endpoint.__name__,
        description=endpoint.__doc__,
        tags=["lists"],
        response_model=answer,
        openapi_extra={"parameters": [*parameters, *starmap(_parameter, schemas.items())]},
        route_class_override=_OwnHandlerRoute,
    )


class _OwnHandlerRoute(APIRoute):
    """A custom route class, for an endpoint that takes just the request."""

    def get_route_handler(self) -> Callable[[Request], Coroutine[Any, Any, Response]]:
        return self.endpoint


class _Options:
    def __init__(self, model: type[BaseModel]) -> None:
        self._model, self._names = model, dict.fromkeys(model.model_fields)
        self._remembered = lru_cache(REMEMBERED_QUERIES)(self._read)

    def of(self, request: Request) -> BaseModel:
        """Equal queries may get the same object."""
        query = request.scope["query_string"]
        return self._remembered(query) if len(query) <= REMEMBERED_BYTES else self._read(query)

    def _read(self, query: bytes) -> BaseModel:
        given = parse_qsl(query.decode("latin-1"), keep_blank_values=True)
        pairs = [pair for pair in given if pair[0] != CACHE_BUSTER]
        refuse_unknown([name for name, _ in pairs], self._names)
        try:
            return from_text(self._model, pairs)
        except ValidationError as error:
            raise _refusal(error, "query") from None


def _refusal(error: ValidationError, *place: str) -> RequestValidationError:
    return RequestValidationError([{**e, "loc": (*place, *e["loc"])} for e in error.errors()])


def _parameter(name: str, schema: dict[str, Any]) -> dict[str, Any]:
    parameter = {"name": name, "in": "query", "description": schema.get("description", "")}
    if schema.get("type") == "object" or "$ref" in schema.get("items", ()):
        return parameter | {"content": {"application/json": {"schema": schema}}}
    return parameter | {"schema": schema}


class DeclaredQueries:
    """A dependency that holds each route to the query that the OpenAPI document gives it."""

    def __init__(self) -> None:
        self._operations: dict[tuple[str, str], dict[str, Any]] = {}

    def read(self, document: dict[str, Any]) -> None:
        for path, operations in document["paths"].items():
            for method, operation in operations.items():
                self._operations[method.upper(), path] = operation

    async def __call__(self, request: Request) -> None:
        if not request.scope["query_string"]:
            return
        method = "GET" if request.method == "HEAD" else request.method
        operation = self._operations[method, request.scope["route"].path_format]
        schemas = {
            each["name"]: each["schema"]
            for each in operation.get("parameters", ())
            if each["in"] == "query"
        }
        given = request.query_params
        advice = "options go in the body" if "requestBody" in operation else "this route has none"
        refuse_unknown(given, schemas, advice)
        for name, schema in schemas.items():
            types = [each.get("type") for each in schema.get("anyOf", [schema])]
            if "array" not in types and len(given.getlist(name)) > 1:
                raise FieldError(name, "give it once")
