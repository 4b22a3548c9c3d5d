"""The OpenAPI document and its viewer, which needs no internet and works under a path prefix."""

from typing import Any

import orjson
from fastapi import FastAPI, Response
from fastapi.openapi.docs import get_swagger_ui_html
from fastapi.staticfiles import StaticFiles

from siren_service.api.access import OPEN_PATHS
from siren_service.api.context import as_json


def mount(app: FastAPI) -> dict[str, Any]:
    """Call it when the app has all its routes. Returns the document."""
    document = app.openapi()
    document["servers"] = [{"url": "."}]  # every address is relative to the page's own
    document["components"]["securitySchemes"] = {"key": {"type": "http", "scheme": "bearer"}}
    for path, operations in document["paths"].items():
        for operation in operations.values():
            operation["security"] = [] if path in OPEN_PATHS else [{"key": []}]
    encoded = orjson.dumps(document)

    @app.get("/openapi.json", include_in_schema=False)
    async def openapi() -> Response:
        return as_json(encoded)

    @app.get("/docs", include_in_schema=False)
    async def viewer() -> Response:
        return get_swagger_ui_html(
            title=app.title,
            openapi_url="openapi.json",
            swagger_js_url="docs/swagger-ui-bundle.js",
            swagger_css_url="docs/swagger-ui.css",
            swagger_favicon_url="console/logo.svg",
            swagger_ui_parameters={"validatorUrl": None},
        )

    app.mount("/docs", StaticFiles(packages=[("fastapi_offline", "static")]))
    return document
