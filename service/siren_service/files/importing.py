"""An import from end to end: read and check every file, then merge into the store."""

import atexit
import gc
import time
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from importlib import import_module

from siren_model.errors import InputError
from siren_service.files.events import EventTable
from siren_service.files.feedback import read_feedback
from siren_service.files.forms import CATALOGUE
from siren_service.files.items import ItemTable
from siren_service.files.options import FileOptions
from siren_service.files.ratings import RatingTable
from siren_service.files.sources import archive_holds
from siren_service.files.workspace import open_workspace


def import_files(
    rating_files: Sequence[str], item_files: Sequence[str], options: FileOptions, *, dry_run: bool
) -> None:
    if not rating_files and not item_files:
        raise InputError("name a file to import, or - for standard input")
    started = time.monotonic()
    item_files = item_files or [file for file in rating_files if archive_holds(file, CATALOGUE)]
    with open_workspace(options, print) as workspace, ThreadPoolExecutor(1) as meanwhile:
        # The store's libraries take as long to load as a million rows take to read.
        loading = meanwhile.submit(_load_libraries)
        ratings, items = RatingTable(workspace), ItemTable(workspace)
        events = EventTable(workspace)
        for file in rating_files:
            read_feedback(file, ratings, events)
        if events.rows:
            raise InputError("events cannot be stored yet")
        for file in item_files:
            items.add(file)
        loading.result()
        from siren_service.files.storing import store

        store(ratings, items, dry_run=dry_run)
    print(
        "Dry run: nothing was stored."
        if dry_run
        else f"Done in {time.monotonic() - started:.1f} s."
    )


def _load_libraries() -> None:
    # Searching their many objects for garbage, now and at exit, costs a tenth of a big import.
    gc.disable()
    try:
        import_module("siren_service.files.storing")
    finally:
        gc.enable()
    atexit.register(gc.freeze)
