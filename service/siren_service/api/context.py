"""What the routes share: the worker's services, and ids in paths."""

from dataclasses import dataclass
from typing import Annotated, Any
from urllib.parse import quote, unquote_to_bytes

import orjson
from fastapi import Depends, Path, Request, Response
from pydantic import BaseModel, Field
from starlette.convertors import Convertor, register_url_convertor

from siren_service import limits
from siren_service.keys import KeyRing
from siren_service.serving.edits import ItemEditor
from siren_service.serving.intake import Intake
from siren_service.serving.lists import Lists
from siren_service.serving.options import NO_NUL, Name
from siren_service.serving.worker import Worker

# A slash in an id is sent as %2F, but some proxies decode it on the way. So an id may span
# segments, but not the words after it: DELETE /users/7/events must not erase a user "7/events".
PATH_ID = "[^/]+(?:/(?!(?:ratings|events)(?:/|$))[^/]+)*"


@dataclass(frozen=True)
class Services:
    worker: Worker
    keys: KeyRing
    lists: Lists
    intake: Intake
    editor: ItemEditor


def services_of(request: Request) -> Services:
    services: Services = request.scope["state"]["services"]
    return services


async def _services(request: Request) -> Services:
    return services_of(request)  # FastAPI would call a plain function in a thread


def decode_id(sent: str) -> str:
    """Bytes that are not UTF-8 become surrogates, which validation refuses."""
    return unquote_to_bytes(sent.encode("latin-1")).decode(errors="surrogateescape")


class _IdConvertor(Convertor[str]):
    regex = PATH_ID

    def convert(self, value: str) -> str:
        return decode_id(value)

    def to_string(self, value: str) -> str:
        return quote(value, safe="")


register_url_convertor("id", _IdConvertor())

Context = Annotated[Services, Depends(_services)]
PathId = Annotated[Name, Path(description="Percent-encoded text.", examples=["7"])]
Search = Annotated[str, Field(max_length=limits.TITLE_LENGTH, pattern=NO_NUL)]


class Paging(BaseModel):
    after: Search = Field(default="", description="The `next` of the page before.")
    limit: int = Field(default=100, ge=1, le=limits.PAGE)

    def page(self, name: str, entries: list[dict[str, Any]], id_field: str) -> Response:
        """`entries` were read with one more than the limit, to learn whether more follow."""
        shown = entries[: self.limit]
        following = shown[-1][id_field] if len(entries) > self.limit else None
        return as_json({name: shown, "next": following})


def as_json(content: bytes | dict[str, Any], status: int = 200) -> Response:
    """Skips FastAPI's second validation of an answer. The tests hold answers to their models."""
    body = content if isinstance(content, bytes) else orjson.dumps(content)
    return Response(body, status, media_type="application/json")
