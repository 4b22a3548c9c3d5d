"""Starting, stopping, adopting and deleting an experiment, each within one transaction."""

from sqlalchemy import Connection

from siren_model.errors import InputError
from siren_service.errors import Conflict, FieldError
from siren_service.results.crediting import LIKED_RATING
from siren_service.results.plans import Plan
from siren_service.results.statistics import judge
from siren_service.settings import ServiceSettings
from siren_service.store import arm_models, experiments
from siren_service.store.experiments import Arm, Experiment
from siren_service.store.placements import get_placement, put_placement
from siren_service.store.results_queue import lock_results
from siren_service.store.state import lock_state

MOST_EXPERIMENTS = 200


def start(connection: Connection, settings: ServiceSettings, name: str, plan: Plan) -> None:
    """Sending the same plan again changes nothing."""
    now = _lock(connection)
    fields = plan.model_dump() | {"arms": plan.stored_arms()}
    existing = experiments.find_experiments(connection)
    for other in existing:
        if other.name == name:
            if fields.items() <= other._asdict().items():
                return
            raise Conflict(f"experiment {name!r} exists with another plan: use a new name")
    _check(connection, settings, plan)
    for other in existing:
        overlaps = None in (other.placement, plan.placement) or other.placement == plan.placement
        if overlaps and other.stopped_at is None:
            raise Conflict(f"experiment {other.name!r} is running on the same lists: stop it first")
    if len(existing) >= MOST_EXPERIMENTS:
        raise Conflict(f"there are {MOST_EXPERIMENTS} experiments, which is the limit: delete one")
    experiments.add_experiment(connection, name=name, started_at=now, shapes_lists=True, **fields)
    experiment = experiments.get_experiment(connection, name)
    for arm in experiment.arms:
        if model := experiment.model_name(arm):
            arm_models.add_arm_model(connection, model, arm["recipe"], arm["options"])


def stop(connection: Connection, name: str) -> None:
    now = _lock(connection)
    _stop(connection, experiments.get_experiment(connection, name), now)


def adopt(connection: Connection, name: str, arm_name: str | None) -> None:
    """Stop the experiment, and make the arm what everybody gets. By default it is the winner."""
    now = _lock(connection)
    experiment = experiments.get_experiment(connection, name)
    if experiment.adopted is not None:
        if arm_name in (None, experiment.adopted):
            return
        raise Conflict(f"arm {experiment.adopted!r} has been adopted already")
    arm = _chosen_arm(connection, experiment, arm_name)
    if model := experiment.model_name(arm):
        arm_models.adopt_arm_model(connection, model, arm["recipe"], arm["options"])
    _stop(connection, experiment, now)
    changes_lists = bool(arm["placement"] or arm["source"])
    stays = changes_lists and experiment.placement is None
    if stays:
        _options_of(connection, arm["placement"])
        for earlier in experiments.shaping_lists(connection):
            if earlier.adopted is not None:
                experiments.update_experiment(connection, earlier.number, shapes_lists=False)
    elif changes_lists and experiment.placement:
        options = _options_of(connection, arm["placement"] or experiment.placement)
        source = {"source": arm["source"]} if arm["source"] else {}
        put_placement(connection, experiment.placement, options | source)
    experiments.update_experiment(
        connection, experiment.number, adopted=arm["name"], shapes_lists=stays
    )


def delete(connection: Connection, name: str) -> None:
    _lock(connection)
    experiment = experiments.get_experiment(connection, name)
    _remove_models(connection, experiment)
    experiments.delete_experiment(connection, experiment.number)


def _lock(connection: Connection) -> int:
    """In the order that every writer keeps. Returns the time."""
    now = lock_state(connection).now
    lock_results(connection)
    return now


def _check(connection: Connection, settings: ServiceSettings, plan: Plan) -> None:
    if not settings.impressions:
        raise Conflict("an experiment needs the log of lists, which SIREN_IMPRESSIONS turns off")
    goals = (*settings.kinds.names, LIKED_RATING)
    if plan.goal not in goals:
        raise FieldError("goal", f"{plan.goal!r} is not one of {', '.join(goals)}")
    if plan.metric == "value" and plan.goal in ("rating", LIKED_RATING):
        raise FieldError("metric", "only events have a value: choose a kind of event as the goal")
    placements = {"placement": plan.placement}
    for place, arm in enumerate(plan.arms):
        placements[f"arms.{place}.placement"] = arm.placement
        try:
            settings.training(arm.recipe, arm.options)
        except InputError as error:
            raise FieldError(f"arms.{place}.options", str(error)) from None
    for field, placement in placements.items():
        if placement and get_placement(connection, placement) is None:
            raise FieldError(field, f"there is no placement {placement!r}")


def _stop(connection: Connection, experiment: Experiment, now: int) -> None:
    if experiment.stopped_at is None:
        experiments.update_experiment(
            connection, experiment.number, stopped_at=now, shapes_lists=False
        )
        _remove_models(connection, experiment)


def _remove_models(connection: Connection, experiment: Experiment) -> None:
    for model in experiment.model_names:
        arm_models.remove_arm_model(connection, model)


def _options_of(connection: Connection, name: str | None) -> dict[str, object]:
    if name is None:
        return {}
    if placement := get_placement(connection, name):
        return placement.options
    raise Conflict(f"the placement {name!r} has been deleted since the experiment stopped")


def _chosen_arm(connection: Connection, experiment: Experiment, name: str | None) -> Arm:
    if name is not None:
        for arm in experiment.arms:
            if arm["name"] == name:
                return arm
        raise FieldError("arm", f"the experiment has no arm {name!r}")
    totals = experiments.read_arm_totals(connection, experiment)
    winner = judge(totals, experiment.shares, experiment.metric).winner
    if winner is None:
        raise Conflict("there is no winner: name an arm to adopt it all the same")
    return experiment.arms[winner]
