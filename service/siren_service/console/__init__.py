"""The web console: the files of this folder, which call the API like any other client.

`core/` calls the API and draws, `parts/` holds what pages share, and `pages/` the pages.
"""

from pathlib import Path

from fastapi import APIRouter, FastAPI, HTTPException, Response
from fastapi.responses import RedirectResponse

# Not `mimetypes`: on Windows it can call a script text/plain, which a browser then refuses.
MEDIA_TYPES = {".css": "text/css", ".js": "text/javascript", ".svg": "image/svg+xml"}
FOLDER = Path(__file__).parent
ASSETS = {
    file.relative_to(FOLDER).as_posix(): file
    for file in FOLDER.rglob("*")
    if file.suffix in MEDIA_TYPES
}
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
    return Response((FOLDER / "index.html").read_bytes(), headers=HEADERS, media_type="text/html")


@router.get("/console/{name:path}")
def asset(name: str) -> Response:
    file = ASSETS.get(name)  # the request's text never becomes a path
    if file is None:
        raise HTTPException(404)
    return Response(file.read_bytes(), headers=HEADERS, media_type=MEDIA_TYPES[file.suffix])


def mount(app: FastAPI) -> None:
    app.include_router(router)
