"""A file of feedback holds ratings, events or both."""

from siren_model.errors import InputError
from siren_service.files.cells import number_sql
from siren_service.files.dates import dated_rows
from siren_service.files.events import EventTable
from siren_service.files.forms import FEEDBACK
from siren_service.files.ratings import RatingTable
from siren_service.files.tables import open_file


def read_feedback(given: str, ratings: RatingTable, events: EventTable) -> int:
    """Returns the number of the file."""
    workspace, options = ratings.workspace, ratings.workspace.options
    with open_file(workspace, given, FEEDBACK) as file:
        found, rows = {*file.layout.columns, *options.constants}, dated_rows(workspace, file)
        if "event" in found and "rating" in found:
            unrated = ratings.is_unrated(number_sql("rating"))
            is_event = f"event IS NOT NULL AND (rating IS NULL OR {unrated})"
            ratings.add(file, f"FROM ({rows}) WHERE ({is_event}) IS NOT TRUE")
            events.add(file, f"FROM ({rows}) WHERE {is_event}")
        elif "event" in found:
            events.add(file, rows)
        elif "count" in found and "rating" not in options.columns:
            raise InputError(
                "it counts something, but does not say what. Give the kind of event, as in "
                "--event purchase or --event play, or --rating-column none if every row is a like"
            )
        else:
            ratings.add(file, rows)
        return file.number
