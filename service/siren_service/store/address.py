"""From SIREN_DATABASE_URL to what the driver is given."""

import re
from typing import Any

from sqlalchemy import URL, make_url
from sqlalchemy.exc import ArgumentError

from siren_model.errors import InputError
from siren_service.settings import ServiceSettings

# Unless the URL says otherwise. They find a connection that a NAT or a failover has cut off.
LIBPQ_DEFAULTS = {
    "connect_timeout": 5,
    "keepalives_idle": 30,
    "keepalives_interval": 10,
    "keepalives_count": 3,
    "tcp_user_timeout": 60_000,
    "fallback_application_name": "siren",
}
_SCHEME = re.compile(r"(postgres(?:ql)?|sqlite)(?:\+\w+)?://")


def database_address(settings: ServiceSettings) -> tuple[URL, dict[str, Any]]:
    """SQLAlchemy's URL, and the driver's arguments."""
    text = settings.secret("database_url") or "sqlite://"
    scheme = _SCHEME.match(text)
    if scheme is None:
        raise InputError("SIREN_DATABASE_URL must start with postgresql:// or sqlite://")
    if scheme[1] == "sqlite":
        try:
            path = make_url(text).database or str(settings.home / "siren.db")
        except ArgumentError, ValueError:
            raise InputError("SIREN_DATABASE_URL is not a valid URL") from None
        return URL.create("sqlite", database=path), {"isolation_level": None}
    options = _libpq_options("postgresql://" + text[scheme.end() :])
    if not options.get("password") and (password := settings.secret("database_password")):
        options["password"] = password
    # A prepared statement belongs to a session, which a pooler shares among its clients.
    fixed = {"client_encoding": "utf8", "prepare_threshold": None}
    return URL.create("postgresql+psycopg"), LIBPQ_DEFAULTS | options | fixed


def _libpq_options(url: str) -> dict[str, Any]:
    """Read by libpq itself, so that whatever works for `psql` works here."""
    from psycopg import ProgrammingError  # slow to import, and SQLite does without
    from psycopg.conninfo import conninfo_to_dict, timeout_from_conninfo

    try:
        options = conninfo_to_dict(url)
        timeout_from_conninfo(options)
    except (ProgrammingError, UnicodeError) as error:
        # Any other message of libpq's may quote the password.
        option = re.search(r'query parameter: "(\w+)"|(connect_timeout)', str(error))
        if option:
            name = option[1] or option[2]
            raise InputError(f"SIREN_DATABASE_URL: the option {name!r} is not valid") from None
        raise InputError(
            "SIREN_DATABASE_URL is not a valid URL. Percent-encode any %, / or space in a password"
        ) from None
    hosts = str(options.get("host", "")).split(",")
    if any("@" in host[1:] and not host.startswith("/") for host in hosts):
        raise InputError("write an @ in SIREN_DATABASE_URL's password as %40")
    if not re.fullmatch(r"[\d,]*", str(options.get("port", ""))):
        raise InputError(
            "SIREN_DATABASE_URL's port is not a number. Write a / in a password as %2F"
        )
    return options
