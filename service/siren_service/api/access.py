"""Who may call what."""

from collections.abc import Mapping
from urllib.parse import urlsplit

from fastapi import Request

from siren_service.api.problems import Refusal
from siren_service.keys import KeyRing, is_loopback

# These hold no data. The console asks for a key once it has loaded.
OPEN_PATHS = frozenset(("/", "/health/live", "/health/ready", "/docs", "/openapi.json", "/console"))
OPEN_FOLDERS = ("/console/", "/docs/")
# What proxies, tunnels and CDNs add to a request that they pass on.
FORWARDING = frozenset(
    b"forwarded via x-forwarded-for x-forwarded-host x-forwarded-proto x-forwarded-server "
    b"x-forwarded-port x-forwarded-prefix x-forwarded-scheme x-original-forwarded-for x-real-ip "
    b"x-client-ip true-client-ip cf-connecting-ip fly-client-ip x-envoy-external-address".split()
)


def admit(keys: KeyRing, path: str, headers: Mapping[bytes, bytes]) -> bool:
    """Raises Refusal, or says whether the caller is an administrator."""
    if path in OPEN_PATHS or path.startswith(OPEN_FOLDERS):
        return False
    scheme, _, key = headers.get(b"authorization", b"").partition(b" ")
    role = keys.role_of(key.strip()) if scheme.lower() == b"bearer" else None
    if role:
        return role == "admin"
    if keys.digests["api"]:
        cause = "the key is not valid" if key else "send a key as `Authorization: Bearer KEY`"
        raise Refusal(401, "Authorization", cause)
    if not FORWARDING.isdisjoint(headers):
        raise Refusal(403, "Authorization", "set SIREN_API_KEY to be called through a proxy")
    _refuse_other_origins(headers)
    return not keys.digests["admin"]


def _refuse_other_origins(headers: Mapping[bytes, bytes]) -> None:
    """With no key, a web page could otherwise use the visitor's browser to reach this machine."""
    host = headers.get(b"host", b"").decode("latin-1")
    try:
        is_local = is_loopback(urlsplit(f"//{host}").hostname or "")
    except ValueError:
        is_local = False
    if not is_local:  # a page's own domain, pointed at 127.0.0.1
        raise Refusal(403, "Host", "set SIREN_API_KEY to be called by any name but localhost")
    own = f"http://{host}".encode("latin-1")
    site = headers.get(b"sec-fetch-site", b"none")
    if headers.get(b"origin", own) != own or site not in (b"none", b"same-origin"):
        raise Refusal(403, "Origin", "a page on another origin may not use this service")


async def require_admin(request: Request) -> None:
    if not request.scope["siren.admin"]:
        raise Refusal(403, "Authorization", "this route needs the admin key (SIREN_ADMIN_KEY)")
