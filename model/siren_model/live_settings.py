"""Options of the `live` recipe. The defaults suit any data; validation picks the rest."""

from dataclasses import dataclass

from siren_model.errors import InputError


@dataclass(frozen=True, kw_only=True)
class LiveSettings:
    dimension: int = 128  # of the learned vectors
    filter_rank: int = 128  # of the closed-form graph filter; 0 leaves it out
    hops: int = 1  # rounds of message passing over the likes
    epochs: int = 60  # at most; validation stops sooner

    def __post_init__(self) -> None:
        for name, least in {"dimension": 1, "filter_rank": 0, "hops": 1, "epochs": 1}.items():
            if getattr(self, name) < least:
                raise InputError(f"live.{name} must be at least {least}")
