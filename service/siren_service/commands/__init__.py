"""One module for each command, with an `add_parsers(commands)` function."""

import argparse
from typing import TypeAlias

type Commands = "argparse._SubParsersAction[argparse.ArgumentParser]"
