"""The API and admin keys. Each may be several at once, so that one can be rotated."""

import hashlib
import hmac
import ipaddress
import os
import secrets
from pathlib import Path
from typing import Literal

from siren_model.errors import InputError
from siren_service.settings import ServiceSettings

Role = Literal["api", "admin"]


def listed_keys(settings: ServiceSettings, role: Role) -> list[str]:
    """The newest first."""
    return settings.secret(f"{role}_key").replace(",", " ").split()


def new_secret() -> str:
    return secrets.token_hex(24)


def write_secret(file: Path, lines: list[str]) -> None:
    """Readable by its owner alone, and replaced in one step."""
    file.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    partial = file.with_suffix(".partial")
    with open(partial, "w", opener=lambda path, flags: os.open(path, flags, 0o600)) as stream:
        stream.write("\n".join(lines) + "\n")
        stream.flush()
        os.fsync(stream.fileno())
    partial.replace(file)


def is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host.strip("[]")).is_loopback
    except ValueError:
        return host.lower() == "localhost"


class KeyRing:
    def __init__(self, settings: ServiceSettings) -> None:
        self._settings = settings
        self.digests: dict[Role, list[bytes]] = {"api": [], "admin": []}
        self.reload()
        if set(self.digests["api"]) & set(self.digests["admin"]):
            raise InputError("SIREN_ADMIN_KEY must differ from SIREN_API_KEY")

    def reload(self) -> None:
        for role, known in self.digests.items():
            found = [_digest(key.encode()) for key in listed_keys(self._settings, role)]
            self.digests[role] = found or known  # a lost file must not open the service

    def role_of(self, key: bytes) -> Role | None:
        """Digests have one length, so the comparison does not reveal a key's either."""
        digest = _digest(key)
        for role, known in self.digests.items():
            for each in known:
                if hmac.compare_digest(digest, each):
                    return role
        return None


def _digest(key: bytes) -> bytes:
    return hashlib.blake2s(key).digest()
