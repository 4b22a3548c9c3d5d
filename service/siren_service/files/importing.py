"""An import from end to end: read and check every file, then merge into the store."""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from importlib import import_module

from siren_service.files.events import EventTable, read_feedback
from siren_service.files.forms import CATALOGUE
from siren_service.files.options import FileOptions
from siren_service.files.ratings import RatingTable
from siren_service.files.sources import archive_holds
from siren_service.files.workspace import open_workspace


def import_files(
    files: Sequence[str], item_files: Sequence[str], options: FileOptions, *, dry_run: bool
) -> None:
    item_files = item_files or [file for file in files if archive_holds(file, CATALOGUE)]
    with open_workspace(options, print) as workspace, ThreadPoolExecutor(1) as meanwhile:
        # The store's libraries take as long to load as a million rows take to read.
        storing = meanwhile.submit(import_module, "siren_service.files.storing")
        ratings, events = RatingTable(workspace), EventTable(workspace)
        for file in files:
            read_feedback(file, ratings, events)
        storing.result().store(ratings, events, item_files, dry_run=dry_run)
