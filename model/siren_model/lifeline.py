"""How a child process learns that its parent has ended, even if the parent was killed."""

import os
import threading
from collections.abc import Callable


def on_parent_exit(action: Callable[[], object]) -> None:
    """Standard input must be a pipe from the parent, with nothing more to come on it."""

    def watch() -> None:
        os.read(0, 1)
        action()

    threading.Thread(target=watch, daemon=True).start()
