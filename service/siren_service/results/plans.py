"""An experiment as its owner describes it."""

import math
from typing import Annotated, Literal, Self

from pydantic import BaseModel, ConfigDict, Field, model_validator

from siren_model.ranking.options import NO_NUL, Name
from siren_model.settings import Recipe
from siren_service.store.experiments import Arm, Metric

MOST_ARMS = 10
SMALLEST_SHARE = 0.001

Label = Annotated[str, Field(pattern=r"^[A-Za-z0-9_][A-Za-z0-9._-]*$", max_length=64)]
Option = Annotated[str, Field(max_length=200, pattern=NO_NUL)]


class ArmPlan(BaseModel):
    model_config = ConfigDict(extra="forbid")

    name: Label = Field(examples=["a"])
    share: float | None = Field(
        default=None,
        ge=SMALLEST_SHARE,
        lt=1,
        description="Of the users. Arms without one split the rest equally.",
    )
    source: Literal["personal", "trending"] | None = None
    placement: Name | None = Field(default=None, description="Used instead of the one asked for.")
    recipe: Recipe | None = Field(default=None, description="Gives the arm a model of its own.")
    options: list[Option] = Field(
        default=[],
        max_length=50,
        description="Training options, which also give it a model of its own.",
        examples=[[]],
    )


class Plan(BaseModel):
    model_config = ConfigDict(extra="forbid")

    goal: str = Field(
        max_length=64,
        description="A kind of event, `rating`, or `rating:like` for ratings that are likes.",
        examples=["click"],
    )
    metric: Metric = Field(
        default="conversion",
        description="The share of users who reach the goal, or its events or value per user.",
    )
    placement: Name | None = Field(default=None, description="Only lists asked for under this one.")
    arms: list[ArmPlan] = Field(
        min_length=2,
        max_length=MOST_ARMS,
        description="The first is the control.",
        examples=[[{"name": "a"}, {"name": "b", "source": "trending"}]],
    )

    @model_validator(mode="after")
    def _check_arms(self) -> Self:
        if len({arm.name for arm in self.arms}) < len(self.arms):
            raise ValueError("each arm needs a name of its own")
        shares = [arm["share"] for arm in self.stored_arms()]
        if not math.isclose(sum(shares), 1, abs_tol=1e-6) or min(shares) < SMALLEST_SHARE / 2:
            raise ValueError("the arms' shares must add up to 1, and leave some for every arm")
        return self

    def stored_arms(self) -> list[Arm]:
        named = [arm.share for arm in self.arms if arm.share]
        each_other = (1 - sum(named)) / max(len(self.arms) - len(named), 1)
        return [
            Arm(
                name=arm.name,
                share=arm.share or each_other,
                source=arm.source,
                placement=arm.placement,
                recipe=arm.recipe,
                options=arm.options,
            )
            for arm in self.arms
        ]
