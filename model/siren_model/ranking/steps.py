"""Long work as a generator that pauses every few milliseconds, so that a server can go on."""

from collections.abc import Generator

type Steps[T] = Generator[None, None, T]


def finish[T](steps: Steps[T]) -> T:
    """Runs all the steps, with no pause."""
    try:
        while True:
            next(steps)
    except StopIteration as end:
        result: T = end.value
        return result
