import json
from dataclasses import asdict

import pytest

from siren_model.errors import InputError
from siren_model.settings import Settings


def test_options_take_each_settings_type_in_any_order():
    options = ["backbone=ngcf", "recipe=paper", "attention=off", "paper.rate=1e-2", "live.hops=2"]
    settings = Settings().with_options(options)
    assert (settings.recipe, settings.backbone, settings.attention) == ("paper", "ngcf", False)
    assert (settings.paper.rate, settings.live.hops) == (0.01, 2)


def test_settings_survive_json():
    settings = Settings(recipe="paper", seed=3).with_options(["negative_branch=none"])
    assert Settings.from_dict(json.loads(json.dumps(asdict(settings)))) == settings


@pytest.mark.parametrize(
    ("option", "message"),
    [
        ("seed", "NAME=VALUE"),
        ("epochs=3", "no setting is named 'epochs'.*paper.epochs"),
        ("seed=abc", "seed.*integer"),
        ("seed=-1", "seed must be at least 0"),
        ("paper.epochs=0", "paper.epochs must be at least 1"),
        ("paper.c=NaN", "paper.c.*finite"),
        ("paper.dropout=1", "paper.dropout"),
        ("negative_branch=tree", "negative_branch.*'mlp'"),
        ("backbone=ngcf", "needs recipe=paper"),
    ],
)
def test_a_bad_option_is_refused_by_name(option, message):
    with pytest.raises(InputError, match=message):
        Settings().with_options([option])


def test_a_misspelt_choice_is_refused_in_python_too():
    with pytest.raises(InputError, match="recipe must be one of live, paper"):
        Settings(recipe="papre")
