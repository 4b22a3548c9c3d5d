"""A direct way to the two busiest routes, whose work takes less time than FastAPI's routing.

They use the routes' own models. Whatever those reject goes on to FastAPI, which words the error.
"""

import re
from functools import lru_cache
from typing import Any
from urllib.parse import parse_qsl

from pydantic import TypeAdapter, ValidationError
from starlette.types import Scope, Send

from siren_service.api import ratings
from siren_service.api.context import PATH_ID, Services, decode_id
from siren_service.serving.options import ListOptions, Name, refuse_misspelt

CACHED_QUERY_BYTES = 200

_match_recommendations = re.compile(f"/users/({PATH_ID})/recommendations").fullmatch
_names: TypeAdapter[str] = TypeAdapter(Name)
_posted: TypeAdapter[ratings.Posted] = TypeAdapter(ratings.Posted)


async def shortcut(scope: Scope, body: bytes, send: Send) -> bool:
    """Whether the request was answered."""
    services: Services = scope["state"]["services"]
    method, path, query = scope["method"], scope["path"], scope["query_string"]
    try:
        if method == "GET" and (match := _match_recommendations(path)):
            scope["siren.route"] = "/users/{user_id}/recommendations"
            options = (_cached_options if len(query) < CACHED_QUERY_BYTES else _options)(query)
            user_id = _names.validate_python(decode_id(match[1]))
            answer = await services.answers.for_user(user_id, options)
        elif method == "POST" and path == "/ratings":
            scope["siren.route"] = path
            answer = await ratings.store(services, _posted.validate_json(body))
        else:
            return False
    except ValidationError:
        return False
    headers = [(b"content-type", b"application/json"), (b"content-length", b"%d" % len(answer))]
    await send({"type": "http.response.start", "status": 200, "headers": headers})
    await send({"type": "http.response.body", "body": answer})
    return True


def _options(query: bytes) -> ListOptions:
    given: dict[str, Any] = {}
    for name, value in parse_qsl(query.decode("latin-1"), keep_blank_values=True):  # as Starlette
        if name in ("exclude", "category"):
            given.setdefault(name, []).append(value)
        else:
            given[name] = value
    refuse_misspelt(given)
    return ListOptions.model_validate(given)


_cached_options = lru_cache(1024)(_options)
