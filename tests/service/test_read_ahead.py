import threading

import pytest

from siren_service.store.read_ahead import read_ahead


def test_pages_come_in_order_and_a_failure_comes_in_its_turn():
    pages = read_ahead(1 / n for n in (2, 1, 0))
    assert [next(pages), next(pages)] == [0.5, 1]
    with pytest.raises(ZeroDivisionError):
        next(pages)


def test_it_reads_one_page_ahead_and_is_done_with_them_when_closed():
    read, threads = [], set(threading.enumerate())
    pages = read_ahead(read.append(n) or n for n in range(10))
    assert next(pages) == 0
    pages.close()
    assert read == [0, 1]
    assert set(threading.enumerate()) <= threads
