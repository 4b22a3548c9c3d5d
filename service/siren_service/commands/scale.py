"""`siren scale`"""

import argparse

from siren_model.data.scale import Scale, infer_scale
from siren_model.errors import InputError
from siren_service.commands import Commands
from siren_service.commands.importing import add_scale_options, bounds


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
    from siren_service.settings import load_settings
    from siren_service.store.database import open_database
    from siren_service.store.state import read_state, store_scale
    from siren_service.store.statistics import rating_counts

    settings, given = load_settings(), args.bounds or args.scale
    variables = settings.scale is not None or settings.like_above is not None
    with open_database(settings) as database:
        with database.read() as connection:
            stored, counts = read_state(connection).scale, rating_counts(connection)
        if given or args.like_above is not None:
            if not (given or stored or counts or settings.scale):
                raise InputError("there are no ratings to take the scale from: give MIN:MAX too")
            like_above = args.like_above
            if like_above is None and stored and _outlasts(stored, given):
                like_above = stored.like_above
            wanted = load_settings(scale=given, like_above=like_above)
            scale = wanted.resolve_scale(stored, counts)
            if outside := sum(n for r, n in counts.items() if not scale.low <= r <= scale.high):
                raise InputError(
                    f"the stored ratings run from {min(counts):g} to {max(counts):g}, so that "
                    f"scale would leave out {outside:,} of them. Find those in `siren export`, "
                    "and post them again or delete them"
                )
            with database.write() as connection:
                store_scale(connection, scale)
            origin = "stored; the next `siren train` learns from it"
            if settings.resolve_scale(scale, counts) != scale:
                origin = "stored, but SIREN_SCALE and SIREN_LIKE_ABOVE come first while set"
        elif stored or counts or variables:
            scale = settings.resolve_scale(stored, counts)
            origin = "stored" if stored else "inferred from the ratings, and not enforced"
            origin = "with SIREN_SCALE or SIREN_LIKE_ABOVE" if variables else origin
        else:
            print("No scale yet: the first import or training infers it.")
            return
    likes = sum(n for rating, n in counts.items() if rating > scale.like_above)
    print(f"Scale: {scale} ({origin}).")
    print(f"Likes: {likes:,}. Dislikes: {sum(counts.values()) - likes:,}.")
