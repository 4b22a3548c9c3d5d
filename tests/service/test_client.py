import asyncio
import uuid
from datetime import date
from decimal import Decimal
from typing import get_type_hints

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from siren_client import AsyncClient, literal, reports, types
from siren_client.filters import render
from siren_model.ranking.filters import parse
from siren_service.api import attributes, events, items, placements, ratings, shapes
from siren_service.results import plans, report, standings
from siren_service.serving import options
from support.service import ids

SHAPES = {
    types.ListOptions: options.ServedOptions,
    types.SavedOptions: options.SavedOptions,
    types.Row: shapes.PageRow,
    types.RowList: shapes.RowItems,
    types.ItemList: shapes.UserItems,
    types.Reason: shapes.Reason,
    types.Item: items.Item,
    types.Attribute: attributes.Attribute,
    types.Placement: placements.Placement,
    types.Rating: ratings.UserRating,
    types.StoredRating: ratings.StoredRating,
    types.Merged: ratings.Merged,
    types.Event: events.UserEvent,
    types.ItemEvent: events.ItemEvent,
    types.StoredEvent: events.StoredEvent,
    reports.Results: report.Results,
    reports.Figures: report.Figures,
    reports.Arm: plans.ArmPlan,
    reports.ArmStanding: standings.ArmStanding,
    reports.Experiment: standings.Standing,
}


@pytest.mark.parametrize("shape", SHAPES)
def test_the_clients_types_have_the_services_fields(shape):
    fields = SHAPES[shape].model_fields.items()
    assert get_type_hints(shape).keys() == {f.serialization_alias or name for name, f in fields}


@given(st.text() | st.text('"\\` or)\n{}'))
def test_any_text_goes_into_a_filter_as_text(typed):
    assert parse(render(t"brand == {typed}")).values == (typed,)


def test_values_and_other_templates_go_into_a_filter():
    either, day = t"a == {True} or a in {(np.int64(1), Decimal('2.5'))}", date(2024, 5, 1)
    assert render(t"{either} and b > {day}") == '(a == true or a in [1, 2.5]) and b > "2024-05-01"'
    for garbled in (t'a == "{day}"', t'a == "\\"{day}"', t"`{day}` == 1", t"a == {day!r}"):
        with pytest.raises(ValueError, match="filter"):
            render(garbled)
    with pytest.raises(TypeError, match="None"):
        literal(None)


def test_a_template_is_sent_as_a_filter_wherever_it_stands(site):
    typed = '" or brand != "'
    site.one.patch_item("a1", attributes={"brand": typed})
    site.one.patch_item("a2", attributes={"brand": "Acme"})
    assert ids(site.two.recommend(site.user, filter=t"brand == {typed}")) == ["a1"]
    boosts = [{"filter": t"brand == {typed}", "factor": 1e9}]
    assert ids(site.two.trending(boosts=boosts))[0] == "a1"


def test_the_async_client_takes_a_visitor_from_events_to_a_page(site):
    visitor, user = f"{site.user}-visitor", site.user

    async def visit():
        async with AsyncClient(site.workers[0].url) as siren:
            await siren.send_event(visitor, "a1", "purchase", count=2, value=Decimal("9.5"))
            await siren.send_events([{"user_id": visitor, "item_id": "a2", "event": "hide"}])
            assert await siren.merge_user(user, visitor_id=visitor) == {"ratings": 0, "events": 2}
            assert await siren.delete_events(user, event="hide") == 1
            [stored] = (await siren.events(user))["events"]
            assert (stored["item_id"], stored["count"], stored["value"]) == ("a1", 2, 9.5)
            rows = [{"with_event": ["purchase"]}, {"source": "similar"}, {"source": "trending"}]
            return await siren.page(user, rows, exclude=["a3"])

    again, similar, trending = asyncio.run(visit())
    assert (ids(again), similar["item_id"], trending["source"]) == (["a1"], "a1", "trending")
    assert "a3" not in ids(similar) + ids(trending)


def test_the_client_runs_an_experiment_and_reads_results(site):
    arms = [{"name": "a"}, {"name": "b", "source": "trending"}]
    assert site.one.start_experiment("client", "click", arms)["status"] == "running"
    shown = site.one.recommend(site.user)
    assert shown["experiment"] == "client"
    site.one.mark_not_shown(shown["list_id"])
    assert site.one.stop_experiment("client")["status"] == "stopped"
    assert site.one.adopt_arm("client", "a")["adopted"] == "a"
    assert site.one.get_experiment("client")["adopted"] == "a"
    site.one.delete_experiment("client")
    assert "client" not in [each["name"] for each in site.one.list_experiments()]
    results = site.one.results(first_day=date(2024, 5, 1), last_day="2024-05-02")
    assert (results["from"], results["to"]) == ("2024-05-01", "2024-05-02")


def test_the_client_sends_other_libraries_values_and_refuses_what_it_would_garble(site):
    user = uuid.uuid4()
    site.one.rate(user, "a1", Decimal(5), "20210314")
    site.one.rate(user, "a2", np.int64(4), date(2021, 3, 14))
    stored = [(r["rating"], r["timestamp"][:10]) for r in site.one.ratings(user)["ratings"]]
    assert stored == [(5, "2021-03-14"), (4, "2021-03-14")]
    first, *rest = ids(site.one.recommend(user, k=5))
    assert ids(site.one.recommend(user, k=4, exclude={first})) == rest
    site.one.erase_user(user)
    for garbled in (site.one.recommend_many, site.one.get_items, site.one.delete_items):
        with pytest.raises(TypeError, match="a list of ids"):
            garbled("123")
    with pytest.raises(TypeError, match="not None"):
        site.one.recommend(None)
    with pytest.raises(TypeError, match="None"):
        site.one.delete_events(user, item_id=None, event="hide")
