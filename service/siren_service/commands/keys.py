import argparse

from siren_model.errors import InputError
from siren_service.commands import Commands


def add_parsers(commands: Commands) -> None:
    parser = commands.add_parser("keys", help="generate, show and rotate the API and admin keys")
    actions = parser.add_subparsers(dest="action", metavar="ACTION", required=True)
    init = actions.add_parser("init", help="generate the keys that do not exist yet")
    init.add_argument("--database-password", action="store_true", help="and one for Postgres")
    for name, purpose in (
        ("show", "print the newest key"),
        ("rotate", "add and print a new key; the old ones keep working"),
        ("retire", "drop all but the newest key"),
    ):
        action = actions.add_parser(name, help=purpose)
        action.add_argument("--admin", action="store_true", help="the admin key, not the API key")
    parser.set_defaults(run=keys)


def keys(args: argparse.Namespace) -> None:
    from siren_service.keys import Role, listed_keys, new_secret, write_secret
    from siren_service.settings import load_settings

    settings = load_settings()
    if args.action == "init":
        for name in ("api_key", "admin_key", *["database_password"] * args.database_password):
            if not settings.secret(name):
                write_secret(settings.secrets / name, [new_secret()])
        print(f"The keys are in {settings.secrets}. Print one with `siren keys show`.")
        return
    role: Role = "admin" if args.admin else "api"
    known, name = listed_keys(settings, role), f"{role}_key"
    if not known:
        raise InputError(f"there is no {role} key: run `siren keys init`")
    if args.action != "show":
        if getattr(settings, name):
            raise InputError(f"SIREN_{name.upper()} is set: list the new and old keys there")
        known = [new_secret(), *known] if args.action == "rotate" else known[:1]
        write_secret(settings.secrets / name, known)
    if args.action != "retire":
        print(known[0])
