"""One module for each command, with an `add_parsers(commands)` function."""

import argparse
from typing import Any, Protocol


class Commands(Protocol):
    """What `ArgumentParser.add_subparsers` returns, whose class is private."""

    def add_parser(self, name: str, **options: Any) -> argparse.ArgumentParser: ...
