"""The web console: the files of this folder, which call the API like any other client."""

from importlib.resources import files
from pathlib import PurePath

from fastapi import APIRouter, FastAPI, HTTPException, Response
from fastapi.responses import RedirectResponse

# Not `mimetypes`: on Windows it can call a script text/plain, which a browser then refuses.
MEDIA_TYPES = {".css": "text/css", ".js": "text/javascript", ".svg": "image/svg+xml"}
HEADERS = {
    "Content-Security-Policy": (
        "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; "
        "connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'; "
        "require-trusted-types-for 'script'"
    ),
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "same-origin",
    "Cache-Control": "no-cache",
}

# Every address is relative, so the console also works under a proxy's path prefix.
router = APIRouter(include_in_schema=False)


@router.get("/")
async def root() -> Response:
    return RedirectResponse("console")


@router.get("/console/")
async def with_slash() -> Response:
    return RedirectResponse("../console")


@router.get("/console")
def page() -> Response:
    content = (files(__name__) / "index.html").read_bytes()
    return Response(content, headers=HEADERS, media_type="text/html")


@router.get("/console/{name}")
def asset(name: str) -> Response:
    media_type = MEDIA_TYPES.get(PurePath(name).suffix)
    for file in files(__name__).iterdir():  # the request's text never becomes a path
        if media_type and file.name == name:
            return Response(file.read_bytes(), headers=HEADERS, media_type=media_type)
    raise HTTPException(404)


def mount(app: FastAPI) -> None:
    app.include_router(router)
