"""Everything that decides what a training does. All values are JSON, and go in the manifest."""

import json
from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import asdict, dataclass, field, fields
from typing import Any, ClassVar, Literal, Self, get_args, get_origin

from siren_model.errors import InputError

Recipe = Literal["live", "paper"]
Backbone = Literal["lightgcn", "lrgccf", "ngcf"]
NegativeBranch = Literal["mlp", "gnn", "none"]

RECIPES: tuple[Recipe, ...] = get_args(Recipe)
LEAST_LIVE = {"dimension": 1, "filter_rank": 0, "order_dimension": 0, "hops": 1, "epochs": 1}


@dataclass(frozen=True, kw_only=True)
class PaperSettings:
    """The model and loss default to their published values."""

    dimension: int = 64  # d
    layers: int = 4  # L_GNN
    dropout: float = 0.5
    negatives: int = 40  # N_neg
    c: float = 2.0  # multiplies a disliked item's score in the loss
    regularisation: float = 0.1  # λ_reg
    optimiser: Literal["fast", "published"] = "fast"
    epochs: int = 48
    rate: float | None = None  # of the embedding tables; None takes the optimiser's own

    def __post_init__(self) -> None:
        _check_choices(self, "paper.")
        for name in ("dimension", "negatives", "c", "epochs"):
            _require(getattr(self, name) >= 1, f"paper.{name} must be at least 1")
        for name in ("layers", "regularisation"):
            _require(getattr(self, name) >= 0, f"paper.{name} must not be negative")
        _require(0 <= self.dropout < 1, "paper.dropout must be at least 0 and below 1")
        _require(self.rate is None or self.rate > 0, "paper.rate must be above 0")


@dataclass(frozen=True, kw_only=True)
class LiveSettings:
    dimension: int = 128  # of the learned vectors
    filter_rank: int = 128  # of the closed-form graph filter; 0 leaves it out
    order_dimension: int = 128  # of what follows what, in dated data; 0 leaves it out
    hops: int = 1  # rounds of message passing over the likes
    epochs: int = 60  # at most; validation stops sooner

    def __post_init__(self) -> None:
        for name, least in LEAST_LIVE.items():
            if getattr(self, name) < least:
                raise InputError(f"live.{name} must be at least {least}")


@dataclass(frozen=True, kw_only=True)
class Settings:
    __pydantic_config__: ClassVar[Any] = {"extra": "forbid", "allow_inf_nan": False}

    recipe: Recipe = "live"
    seed: int = 0
    backbone: Backbone = "lightgcn"  # the GNN over the likes
    negative_branch: NegativeBranch = "mlp"
    attention: bool = True  # without it, the two branches are averaged
    paper: PaperSettings = field(default_factory=PaperSettings)
    live: LiveSettings = field(default_factory=LiveSettings)

    def __post_init__(self) -> None:
        _check_choices(self)
        _require(0 <= self.seed < 2**32, "seed must be at least 0 and below 2^32")
        if self.recipe == "live":
            _require(self.backbone == "lightgcn", f"backbone={self.backbone} needs recipe=paper")

    @classmethod
    def from_dict(cls, values: Mapping[str, Any]) -> Self:
        """The inverse of `dataclasses.asdict`. Missing values take their defaults."""
        from pydantic import TypeAdapter, ValidationError

        try:
            return TypeAdapter(cls).validate_python(values)
        except ValidationError as error:
            first = error.errors()[0]
            name = ".".join(map(str, first["loc"]))
            cause = first.get("ctx", {}).get("error") or f"setting {name}: {first['msg']}"
            raise InputError(str(cause)) from None

    def with_options(self, options: Iterable[str]) -> Self:
        """A copy changed by texts such as `backbone=ngcf` and `live.hops=2`."""
        values = asdict(self)
        places = {name: values for name, value in values.items() if not isinstance(value, dict)}
        for recipe in RECIPES:
            places |= {f"{recipe}.{name}": values[recipe] for name in values[recipe]}
        for option in options:
            name, equals, value = option.partition("=")
            _require(bool(equals), f"a setting is written NAME=VALUE, not {option!r}")
            _require(name in places, f"no setting is named {name!r}; use {', '.join(places)}")
            with suppress(json.JSONDecodeError):  # a bare word stays text
                value = json.loads(value)
            places[name][name.rpartition(".")[2]] = value
        return self.from_dict(values)


def _check_choices(settings: PaperSettings | Settings, prefix: str = "") -> None:
    for each in fields(settings):
        if get_origin(each.type) is Literal:
            choices, value = get_args(each.type), getattr(settings, each.name)
            problem = f"{prefix}{each.name} must be one of {', '.join(choices)}, not {value!r}"
            _require(value in choices, problem)


def _require(holds: bool, problem: str) -> None:
    if not holds:
        raise InputError(problem)
