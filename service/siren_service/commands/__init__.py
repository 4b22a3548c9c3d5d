"""One module for each command, with an `add_parsers(commands)` function."""

import argparse

type Commands = "argparse._SubParsersAction[argparse.ArgumentParser]"
