"""For scripts/demo: fills the results with two weeks of made-up visits, labelled as simulated.

The lists are the model's own. Who clicks and buys is drawn at random from the rates below, so the
figures say nothing about the model. No rating or event is stored.
"""

import asyncio
import random
from collections.abc import Iterator
from typing import NamedTuple

from siren_service.results.assignment import Assigner
from siren_service.results.crediting import catch_up
from siren_service.results.impression_log import Entry, store_lists
from siren_service.results.plans import Plan
from siren_service.serving.lists import Lists
from siren_service.serving.options import ServedOptions
from siren_service.serving.requests import Answer, ListRequest
from siren_service.serving.worker import Worker
from siren_service.settings import ServiceSettings, load_settings
from siren_service.store import daily_totals, experiments
from siren_service.store.database import open_database
from siren_service.store.results_queue import NewFeedback, queue_feedback
from siren_service.store.sql import MICROSECONDS
from siren_service.store.state import read_state
from siren_service.store.users import page_of_users

DAYS, VISITS, VISITORS = 14, 9_000, 5_000
MINUTE = 60 * MICROSECONDS
WRITER = 0
EXPERIMENT = "simulated-model-or-trending"
PLAN = {"goal": "click", "arms": [{"name": "trending", "source": "trending"}, {"name": "model"}]}
PLACEMENTS = {"home": 6, "product-page": 3, "e-mail": 1}  # how often each is seen
FIRST_PLACE_CLICKS = {"personal": 0.09, "similar": 0.07, "trending": 0.05}
NEXT_STEPS = (("cart", 0.3), ("purchase", 0.5))


class Answers(NamedTuple):
    personal: list[Answer]
    similar: list[Answer]
    trending: Answer


async def fetch_lists(settings: ServiceSettings) -> Answers:
    worker, options = Worker(settings), ServedOptions(k=10)
    lists = Lists(worker)
    async with worker.running():
        users = await worker.database.read(page_of_users, "", 200)
        personal = [await lists.one(ListRequest(options, user, track=False)) for user in users]
        trending = await lists.one(ListRequest(options, source="trending", track=False))
        similar = [
            await lists.one(ListRequest(options, source="similar", item_id=item_id, track=False))
            for item_id in trending.listing.item_ids
        ]
    return Answers(personal, similar or [trending], trending)


def visits(lists: Answers, assigner: Assigner, start: int, end: int) -> Iterator[Entry]:
    for at in sorted(random.sample(range(start, end), VISITS)):
        number = random.randrange(VISITORS)
        visitor = f"simulated-{number}"
        (placement,) = random.choices(list(PLACEMENTS), list(PLACEMENTS.values()))
        arm = assigner.assign(visitor, placement, ())
        if arm and arm.source == "trending":
            answer = lists.trending
        elif placement == "product-page":
            answer = random.choice(lists.similar)
        else:
            answer = lists.personal[number % len(lists.personal)]
        listing, model = answer.listing, answer.model_version or ""
        yield at, visitor, placement, model, listing.source, listing.item_ids, 0, arm


def reactions(entry: Entry) -> Iterator[NewFeedback]:
    at, visitor, _, _, source, item_ids, _, _ = entry
    for position, item_id in enumerate(item_ids, 1):
        for kind, chance in (("click", FIRST_PLACE_CLICKS[source] / position), *NEXT_STEPS):
            if random.random() > chance:
                break
            value = round(random.lognormvariate(3.3, 0.6), 2) if kind == "purchase" else None
            yield NewFeedback(visitor, item_id, kind, at + MINUTE, value, None)


def main() -> None:
    random.seed(0)
    settings = load_settings()
    lists = asyncio.run(fetch_lists(settings))
    with open_database(settings) as database:
        with database.write() as connection:
            now = read_state(connection).now
            start, plan = now - DAYS * 24 * 60 * MINUTE, Plan.model_validate(PLAN)
            fields = plan.model_dump() | {"arms": plan.stored_arms()}
            experiments.add_experiment(
                connection,
                name=EXPERIMENT,
                started_at=start,
                stopped_at=now,
                shapes_lists=False,
                **fields,
            )
            assigner = Assigner([experiments.get_experiment(connection, EXPERIMENT)])
            entries = list(visits(lists, assigner, start, now - 2 * MINUTE))
            store_lists(connection, WRITER, settings.timezone, entries)
            queue_feedback(connection, [each for entry in entries for each in reactions(entry)])
            daily_totals.mark_simulated(connection)
        catch_up(database, settings)
    print(f"Simulated {VISITS:,} visits for the results page: they are made up.")


if __name__ == "__main__":
    main()
