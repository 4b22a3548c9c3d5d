"""`siren scale`"""

import argparse

from siren_model.data.scale import Scale, infer_scale
from siren_model.errors import InputError
from siren_service.commands import Commands
from siren_service.commands.importing import add_scale_options, bounds

MOST_STRAYS = 0.1  # up to this share, ratings outside a new scale never stop it


def add_parsers(commands: Commands) -> None:
    parser = commands.add_parser(
        "scale",
        help="show or correct the rating scale",
        description="Show the rating scale and the like threshold, or store other ones. "
        "Ratings keep their values.",
    )
    parser.add_argument("bounds", nargs="?", type=bounds, metavar="MIN:MAX", help="as --scale")
    add_scale_options(parser)
    parser.set_defaults(run=_run)


def _outlasts(stored: Scale, bounds: tuple[float, float]) -> bool:
    """Whether its threshold was chosen, and means the same within these bounds."""
    is_chosen = stored != infer_scale({}, (stored.low, stored.high))
    return is_chosen and bounds[0] <= stored.like_above and bounds[1] == stored.high


def _run(args: argparse.Namespace) -> None:
    import numpy as np

    from siren_model.data.feedback import of_ratings
    from siren_service.settings import load_settings
    from siren_service.store.database import open_database
    from siren_service.store.scale import accounts_outside, find_scale
    from siren_service.store.state import read_state, store_scale
    from siren_service.store.statistics import rating_counts

    settings, given = load_settings(), args.bounds or args.scale
    is_correction = given or args.like_above is not None
    variables = settings.scale is not None or settings.like_above is not None
    with open_database(settings) as database:
        with database.read() as connection:
            stored, counts = read_state(connection).scale, rating_counts(connection)
            if not (is_correction or stored or counts or variables):
                print("No scale yet: the first import or training infers it.")
                return
            if is_correction and not (given or stored or counts or settings.scale):
                raise InputError("there are no ratings to take the scale from: give MIN:MAX too")
            like_above = args.like_above
            if given and like_above is None and stored and _outlasts(stored, given):
                like_above = stored.like_above
            scale = find_scale(connection, load_settings(scale=given, like_above=like_above))
            outside = sum(
                n for rating, n in counts.items() if not scale.low <= rating <= scale.high
            )
            if is_correction and outside > MOST_STRAYS * sum(counts.values()):
                _refuse_if_common(counts, outside, *accounts_outside(connection, scale))
        if is_correction:
            with database.write() as connection:
                store_scale(connection, scale)
            origin = "stored; the next `siren train` learns from it"
            if settings.resolve_scale(scale, counts) != scale:
                origin = "stored, but SIREN_SCALE and SIREN_LIKE_ABOVE come first while set"
        elif variables:
            origin = "with SIREN_SCALE or SIREN_LIKE_ABOVE"
        else:
            origin = "stored" if stored else "inferred from the ratings, and not enforced"
    meant, often = of_ratings(np.array(list(counts)), scale), np.array(list(counts.values()), int)
    likes, dislikes = often[meant.liked].sum(), often[meant.aversions > 0].sum()
    print(f"Scale: {scale} ({origin}).")
    print(f"Likes: {likes:,}. Dislikes: {dislikes:,}. Neutral: {often.sum() - likes - dislikes:,}.")
    if outside:
        print(f"Outside the scale: {outside:,}. Each counts as the nearest end of it.")


def _refuse_if_common(counts: dict[float, int], outside: int, straying: int, accounts: int) -> None:
    """Ratings outside the scale are strays, unless most accounts have some."""
    if 2 * straying > accounts:
        raise InputError(
            f"the stored ratings run from {min(counts):g} to {max(counts):g}, so that scale would "
            f"leave out {outside:,} of them, from most of the users. Find those in `siren export`, "
            "and post them again or delete them"
        )
