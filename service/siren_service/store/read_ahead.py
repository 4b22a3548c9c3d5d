"""Lets the database work on the next page while the caller works on this one."""

from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor


def read_ahead[T](pages: Iterator[T]) -> Iterator[T]:
    """Another thread runs `pages`, so leave their connection alone until this is done or closed."""
    with ThreadPoolExecutor(1) as reader:
        coming = reader.submit(next, pages, None)
        while (page := coming.result()) is not None:
            coming = reader.submit(next, pages, None)
            yield page
