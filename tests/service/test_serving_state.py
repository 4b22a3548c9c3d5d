import weakref

from siren_service.serving.state import ServingState


def test_a_replaced_shelf_is_freed_without_a_garbage_collection():
    shelf = ServingState(database=None, version=None, model=None, cache_bytes=0)
    reference = weakref.ref(shelf)
    del shelf
    assert reference() is None
