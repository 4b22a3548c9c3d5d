"""The SIREN_* variables."""

import math
import re
from collections.abc import Iterable, Mapping
from functools import cache
from pathlib import Path
from typing import Annotated, Literal
from zoneinfo import ZoneInfo

from pydantic import Field, FiniteFloat, SecretStr, ValidationError, field_validator
from pydantic_settings import BaseSettings, NoDecode, SettingsConfigDict

from siren_model.data.kinds import Kinds
from siren_model.data.scale import Scale, infer_scale
from siren_model.errors import InputError
from siren_model.settings import Settings

DEFAULT_PORT = 8000
_parse_kinds = cache(Kinds.parse)


class ServiceSettings(BaseSettings):
    model_config = SettingsConfigDict(env_prefix="SIREN_", env_ignore_empty=True, frozen=True)

    home: Path = Path("~/.siren")
    secrets_dir: Path | None = None
    database_url: SecretStr | None = None
    database_schema: str | None = Field(default=None, pattern=r"^[a-z_][a-z0-9_]{0,62}$")
    redis_url: SecretStr | None = None
    model_url: str | None = None
    api_key: SecretStr | None = None
    admin_key: SecretStr | None = None
    host: str = "127.0.0.1"
    port: int = Field(default=DEFAULT_PORT, ge=0, le=65535)
    workers: int = Field(default=1, ge=1)
    recipe: Literal["live", "paper"] = "live"
    options: str = ""
    cron: str = "0 3 * * *"
    timezone: ZoneInfo = ZoneInfo("UTC")
    settle_seconds: float = Field(default=15, ge=0)
    keep_models: int = Field(default=5, ge=2)
    scale: Annotated[tuple[FiniteFloat, FiniteFloat] | None, NoDecode] = None
    like_above: FiniteFloat | None = None
    cache_mb: int = Field(default=128, ge=0)
    max_in_flight: int = Field(default=512, ge=1)
    access_log: bool = True
    events: str = ""
    event_retention_days: float | None = Field(default=None, gt=0, le=100_000)
    new_item_share: float = Field(default=0.05, ge=0, le=0.5)
    impressions: bool = True
    impression_retention_days: int = Field(default=30, ge=1)
    attribution_hours: float = Field(default=24, gt=0)

    @field_validator("scale", mode="before")
    @classmethod
    def _split_scale(cls, value: object) -> object:
        if isinstance(value, str) and value.count(":") != 1:
            raise ValueError("write it as MIN:MAX, such as 1:5")
        return value.split(":") if isinstance(value, str) else value

    @field_validator("port", mode="before")
    @classmethod
    def _pass_over_service_link(cls, value: object) -> object:
        """Kubernetes sets SIREN_PORT=tcp://... in every pod beside a service named siren."""
        is_link = isinstance(value, str) and re.match(r"(tcp|udp|sctp)://", value)
        return DEFAULT_PORT if is_link else value

    @field_validator("events")
    @classmethod
    def _check_kinds(cls, text: str) -> str:
        _parse_kinds(text)
        return text

    @field_validator("home")
    @classmethod
    def _anchor(cls, path: Path) -> Path:
        return path.expanduser().absolute()

    @property
    def secrets(self) -> Path:
        return self.secrets_dir or self.home / "secrets"

    @property
    def kinds(self) -> Kinds:
        return _parse_kinds(self.events)

    def secret(self, name: str) -> str:
        """The variable of that name, or else the file of that name in the secrets folder."""
        variable: SecretStr | None = getattr(self, name, None)
        if variable:
            return variable.get_secret_value()
        file = self.secrets / name
        return file.read_text().strip() if file.exists() else ""

    def training(self, recipe: str | None = None, options: Iterable[str] = ()) -> Settings:
        """SIREN_RECIPE and SIREN_OPTIONS, overruled by a command's own options."""
        chosen = [f"recipe={recipe or self.recipe}", *self.options.split(), *options]
        return Settings().with_options(chosen)

    def bounds(self, stored: Scale | None) -> tuple[float, float]:
        """The ratings that may be stored. A scale that was only inferred refuses nothing."""
        return self.scale or ((stored.low, stored.high) if stored else (-math.inf, math.inf))

    def resolve_scale(self, stored: Scale | None, counts: Mapping[float, int]) -> Scale:
        """The variables first, then the stored scale, then what the ratings suggest."""
        if stored and self.scale in (None, (stored.low, stored.high)):
            like_above = stored.like_above if self.like_above is None else self.like_above
            return Scale(stored.low, stored.high, like_above)
        return infer_scale(counts, self.scale, self.like_above)


def load_settings(**overrides: object) -> ServiceSettings:
    """From the environment. An override of None is an option that was not given."""
    given = {name: value for name, value in overrides.items() if value is not None}
    try:
        settings = ServiceSettings(**given)  # type: ignore[arg-type]
    except ValidationError as error:
        causes = (
            f"SIREN_{str(each['loc'][0]).upper()}: {each['msg'].removeprefix('Value error, ')}"
            for each in error.errors()
        )
        raise InputError("; ".join(causes)) from None
    if settings.scale:
        settings.resolve_scale(None, {})
    return settings
