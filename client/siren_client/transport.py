"""Lets each operation be written once, and called with or without `await`."""

import json
from collections.abc import Awaitable, Callable, Iterable, Mapping
from dataclasses import dataclass
from datetime import date
from decimal import Decimal
from functools import wraps
from numbers import Integral, Real
from string.templatelib import Template
from typing import Any, Concatenate, Self, overload
from urllib.parse import quote
from uuid import UUID

import httpx

from siren_client.filters import render

DEFAULT_URL = "http://127.0.0.1:8000"


class ApiError(Exception):
    """The service refused a request. `detail` has a field and a message for each problem."""

    def __init__(self, status: int, detail: list[tuple[str | None, str]]) -> None:
        super().__init__(status, detail)
        self.status, self.detail = status, detail

    def __str__(self) -> str:
        causes = (": ".join(filter(None, problem)) for problem in self.detail)
        return f"{self.status} {'; '.join(causes)}"


def _problems(response: httpx.Response) -> list[tuple[str | None, str]]:
    try:
        return [(each["field"], each["message"]) for each in response.json()["detail"]]
    except ValueError, KeyError, TypeError:  # a proxy's own page
        return [(None, response.reason_phrase)]


@dataclass(frozen=True)
class Call[T]:
    method: str
    path: tuple[str | int, ...]
    body: object = None
    query: Mapping[str, Any] | None = None
    member: str | None = None  # of the answer, if the rest is not wanted

    def request(self, http: httpx.Client | httpx.AsyncClient) -> httpx.Request:
        # Dots too, or an id of ".." would be read as a step up the path.
        url = "".join("/" + quote(_id(part), safe="").replace(".", "%2E") for part in self.path)
        content = None if self.body is None else json.dumps(self.body, default=_plain)
        return http.build_request(
            self.method, url, params=present(self.query or {}), content=content
        )

    def result(self, response: httpx.Response) -> T:
        if not response.is_success:
            raise ApiError(response.status_code, _problems(response))
        answer: Any = response.json() if response.content else None
        result: T = answer[self.member] if self.member else answer
        return result


def present(fields: Mapping[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in fields.items() if value is not None}


def listed(ids: Iterable[object]) -> list[str]:
    if isinstance(ids, str):
        raise TypeError(f"give a list of ids, such as [{ids!r}]")
    return list(map(_id, ids))


def _id(value: object) -> str:
    if not isinstance(value, str | Integral | UUID):
        raise TypeError(f"an id is text or a whole number, not {value!r}")
    return str(value)


def _plain(value: object) -> object:
    """What the json module cannot write by itself, such as NumPy's numbers."""
    if isinstance(value, Template):
        return render(value)
    if isinstance(value, date):
        return value.isoformat()
    if isinstance(value, Integral | UUID):
        return int(value) if isinstance(value, Integral) else str(value)
    if isinstance(value, Real | Decimal):
        return float(value)
    if isinstance(value, Mapping):
        return dict(value)
    if isinstance(value, Iterable):
        return list(value)
    raise TypeError(f"{value!r} cannot be sent as JSON")


def _http_options(url: str, key: str | None, options: dict[str, Any]) -> dict[str, Any]:
    headers = {"Content-Type": "application/json", **options.pop("headers", {})}
    if key:
        headers["Authorization"] = f"Bearer {key}"
    return {"base_url": url, "headers": headers, "timeout": 30, **options}


class Blocking:
    def __init__(self, url: str = DEFAULT_URL, key: str | None = None, **options: Any) -> None:
        """Further options go to `httpx.Client`."""
        self.http = httpx.Client(**_http_options(url, key, options))

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.http.close()

    def send[T](self, call: Call[T]) -> T:
        return call.result(self.http.send(call.request(self.http)))


class Awaiting:
    def __init__(self, url: str = DEFAULT_URL, key: str | None = None, **options: Any) -> None:
        """Further options go to `httpx.AsyncClient`."""
        self.http = httpx.AsyncClient(**_http_options(url, key, options))

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.http.aclose()

    async def send[T](self, call: Call[T]) -> T:
        return call.result(await self.http.send(call.request(self.http)))


class operation[**P, T]:
    """Turns a method that describes a call into one that makes it."""

    def __init__(self, describe: Callable[Concatenate[Any, P], Call[T]]) -> None:
        self._describe = describe

    @overload
    def __get__(self, client: Blocking, owner: type) -> Callable[P, T]: ...
    @overload
    def __get__(self, client: Awaiting, owner: type) -> Callable[P, Awaitable[T]]: ...
    def __get__(self, client: Blocking | Awaiting, owner: type) -> Callable[P, Any]:
        @wraps(self._describe)
        def make(*args: P.args, **kwargs: P.kwargs) -> Any:
            return client.send(self._describe(client, *args, **kwargs))

        return make
