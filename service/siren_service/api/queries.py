"""Query strings. An option that was silently dropped would give a wrong answer, so none is."""

from collections.abc import Collection, Iterable
from difflib import get_close_matches
from functools import lru_cache
from itertools import starmap
from typing import Any

from fastapi import Request
from fastapi.datastructures import QueryParams
from fastapi.exceptions import RequestValidationError
from pydantic import BaseModel, ValidationError

from siren_service.errors import FieldError
from siren_service.serving.options import from_text

CACHE_BUSTER = "_"
REMEMBERED_QUERIES, REMEMBERED_BYTES = 256, 1_000
_MEANT = {"limit": "k", "count": "k", "n": "k", "offset": "exclude", "page": "exclude"}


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


class OptionsInQuery[M: BaseModel]:
    """A list's options, read from the query. `openapi` documents them.

    FastAPI's own `Query()` inspects each field of a model in each request, which for this many
    options takes longer than all the rest of a cached list.
    """

    def __init__(self, model: type[M]) -> None:
        self._model, self._names = model, dict.fromkeys(model.model_fields)
        self._remembered = lru_cache(REMEMBERED_QUERIES)(self._read)
        schemas = model.model_json_schema(ref_template="#/components/schemas/{model}")
        self.openapi = {"parameters": list(starmap(_parameter, schemas["properties"].items()))}

    def of(self, request: Request) -> M:
        """Equal queries may get the same object."""
        query = request.scope["query_string"]
        return self._remembered(query) if len(query) <= REMEMBERED_BYTES else self._read(query)

    def _read(self, query: bytes) -> M:
        pairs = [pair for pair in QueryParams(query).multi_items() if pair[0] != CACHE_BUSTER]
        refuse_unknown([name for name, _ in pairs], self._names)
        try:
            return from_text(self._model, pairs)
        except ValidationError as error:
            problems = [{**each, "loc": ("query", *each["loc"])} for each in error.errors()]
            raise RequestValidationError(problems) from None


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
