"""The everyday commands on one store: each one's time, and its ratio to `siren --help`.

python benchmarks/commands.py FILE... [--items FILE] [--sqlite]
"""

from pathlib import Path

from harness import cost_of, empty_store, parser_for, show

AFTER_TRAINING = (
    "train",
    "recommend --user 1",
    "recommend --all",
    "export",
    "export --events",
    "export --items",
    "models list",
    "results",
    "scale",
)


def main():
    parser = parser_for(__doc__.splitlines()[0], data=None)
    parser.add_argument("files", nargs="+", type=Path, help="of ratings or events")
    parser.add_argument("--items", type=Path, help="a catalogue")
    args = parser.parse_args()
    importing = ["import", *args.files, *(["--items", args.items] if args.items else [])]
    with empty_store(args):
        floor = cost_of("--help").seconds
        commands = [importing, ["train", "--cold"], *map(str.split, AFTER_TRAINING)]
        for label, command in zip(
            ("import", "train --cold", *AFTER_TRAINING), commands, strict=True
        ):
            cost = cost_of(*command)
            show(f"`siren {label}`", cost, f"{cost.seconds / floor:.0f}")


if __name__ == "__main__":
    main()
