"""Query strings. An option that was silently dropped would give a wrong answer, so none is."""

from collections.abc import Collection, Iterable
from difflib import get_close_matches
from typing import Any

from fastapi import Request

from siren_service.errors import FieldError

CACHE_BUSTER = "_"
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
